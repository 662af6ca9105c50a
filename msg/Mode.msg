# One way in which a motion may go on: a Gaussian over the next state.
float64 probability
float64[] mean
float64[] covariance  # row by row
