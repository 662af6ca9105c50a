# An unlearned place, or a branch of a motion.
string EXAMPLES="examples"
string JOINT_BOX="joint box"
string TOOL_BOX="tool box"
string TOOL_SPHERE="tool sphere"
string BRANCH="branch"

string name
string kind
uint32 examples   # how many there were
float64[] lower   # of a box
float64[] upper
float64[] orientation  # of the frame in which a tool box's corners are given
float64[] origin
bool tool_only    # of a tool box or sphere
float64[] centre  # of a sphere
float64 radius
string motion     # of a branch
