# The state of the memory. Latched, and sent after every change and once a second.
std_msgs/Header header  # frame_id is the frame of the samples, and of every target that names no other

bool ready    # whether IK is answered
string lacks  # what is missing for that, or for answers everywhere within the limits

string[] joint_names
string[] joint_kinds       # "revolute", "continuous", "prismatic", "mimic", "fixed", "idle" or "free"
string[] command_joints    # those that trajectories name
bool has_orientation       # false if only positions were learned
float64 error              # mean error on held-out samples, in metres
float64 orientation_error  # the same, in radians

uint64 samples          # stored and in use
uint64 earlier_samples  # stored, from before the arm changed
uint64 rejected         # stored, but left out of the fit as outliers
uint64 suspects         # too surprising to be learned
Count[] dropped         # messages that gave no sample, by cause
float64 lag             # seconds by which the poses trail the joints; it is removed

bool changed    # a lasting change was noticed, and the memory has not adapted yet
uint32 changes
string change   # what the last one was
float64 drift   # metres that the tool has crept over the stored samples; the model follows it

NamedFrame[] tools
NamedFrame[] frames
Region[] unlearned
Motion[] motions
string running_motion  # the one that ~/next_state is about, if any

bool camera_on_wrist  # the sensor rides on the arm, and watches a marker that stands still
bool stopped  # ~/stop holds off all commands until ~/resume

bool saved           # the memory file holds everything above
string file_problem  # why the memory file could not be read or written, if so

Acknowledgement[] acknowledgements  # the latest ones, the newest last
