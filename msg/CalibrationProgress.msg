# How far ~/calibrate has come.
uint32 poses   # at which the arm has rested
uint32 unseen  # those of them at which the tool was not measured
float64 error  # metres by which the last poses were missed before they were visited, less the sensor's noise; NaN at first
