import socket
import subprocess
import sys

import numpy as np
import two_ranks

import simtrip


def test_two_processes_have_the_gradient_of_one_and_write_one_run(toy, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run(
        [*torchrun, f"--master-port={port}", two_ranks.__file__, toy / "train", tmp_path], check=True, timeout=240
    )

    for recipe in ("default", "simtrip"):
        alone = two_ranks.gradient(recipe, slice(None)).numpy()
        for rank in range(2):
            np.testing.assert_allclose(
                np.fromfile(tmp_path / f"{recipe}-{rank}", np.float32), alone, atol=1e-5, rtol=1e-3
            )
    first, second = (set(np.fromfile(tmp_path / f"rows-{rank}", int)) for rank in range(2))
    assert len(first) == len(second) == 8
    assert not first & second
    assert simtrip.load(tmp_path / "run").evaluate(toy / "test")["accuracy"] > 0.9
