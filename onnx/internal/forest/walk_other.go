//go:build !amd64

package forest

func walk32(at *[lanes]uint32, slots, keys *uint32, depth int) { walkInGo(at, slots, keys, depth) }
