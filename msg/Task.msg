# What a task asks of an answer, beside its target. The defaults ask for the whole pose of the measured point.
string tool                    # the name of the tool whose tip the target is for
string free                    # "x", "y" or "z": any turn about this axis of the tool will do
float64 tolerance              # metres by which an answer may miss if it can get no closer; 0 leaves it to the memory
float64 orientation_tolerance  # the same, in radians
bool position_first            # meet the position, and the orientation as nearly as can be
bool nearest                   # meet a target out of reach by the nearest pose, with the status "nearest"
bool backlash                  # command each joint past its goal by the learned backlash, for a move from the start
