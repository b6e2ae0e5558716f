package forest

// walk32 is walkInGo with the lanes in registers, which takes little more than half the instructions.
//
//go:noescape
func walk32(at *[lanes]uint32, slots, keys *uint32, depth int)
