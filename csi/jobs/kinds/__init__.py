"""One module for each kind of job, named as the kind is, with its Receiver as RECEIVER."""
