"""The steps that `fit`, `pretrain` and `sweep` are made of."""
