# What became of one change: a message on ~/unlearn or ~/demonstration, a tool or frame, a reset, a save or a load.
uint64 number   # counts from 1 since the node started
string action   # "unlearn", "lift", "forget", "demonstration", "tool", "frame", "reset", "save", "load", "follow", "brake", "stop", "resume" or "adapt"
string name     # the place, motion, tool or frame, if there is one
bool accepted   # if false, nothing has changed
string message  # what was done, or the cause of the refusal
