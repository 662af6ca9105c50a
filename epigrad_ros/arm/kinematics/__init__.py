"""Where the tool is for given joints: the chain, the joints' errors, the readout, and their compiled form."""
