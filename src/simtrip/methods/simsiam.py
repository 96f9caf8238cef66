"""SimSiam (Chen and He). With two views, TriLoss is its symmetric negative cosine, and the heads are the same."""

from simtrip.methods.simtrip import SimTrip

METHOD = SimTrip
