from simtrip.cli import main

main()
