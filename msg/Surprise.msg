# How one incoming sample compares with what the memory expected.
string LEARNED="learned"
string REPEATED="repeated"  # the arm stands still
string SUSPECT="suspect"    # too surprising to be learned
string CHANGED="changed"    # part of a lasting change
string SCORED="scored"      # the parameter `learn` is false

std_msgs/Header header  # the stamp of the sample
float64 surprise        # in standard deviations of the predicted spread; NaN until the memory is ready
string verdict
