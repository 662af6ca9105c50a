string reason
uint64 count
