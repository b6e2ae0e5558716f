package device

import "slices"

// Split says, for each of the first eight axes of an array, over which axis of a mesh it is
// divided. Along the mesh's other axes the array repeats, so zero puts all of it on every unit.
type Split uint32

const (
	splitBits = 4
	splitAxes = 8
)

// With also divides an axis over an axis of the mesh.
func (s Split) With(axis, over int) Split { return s | Split(over+1)<<(axis*splitBits) }

// Over returns the axis of the mesh over which an axis is divided, or -1.
func (s Split) Over(axis int) int { return int(s>>(axis*splitBits)&(1<<splitBits-1)) - 1 }

// Batched returns the split of an array that has gained a first axis.
func (s Split) Batched() Split { return s << splitBits }

// Parts returns into how many parts each axis of an array is divided.
func (d *Device) Parts(s Split, rank int) []int {
	parts := slices.Repeat([]int{1}, rank)
	for axis := range min(rank, splitAxes) {
		if over := s.Over(axis); over >= 0 {
			parts[axis] = d.Mesh[over]
		}
	}
	return parts
}

// Part returns the coordinates of the part that Units[position] holds.
func (d *Device) Part(s Split, rank, position int) []int {
	inMesh := make([]int, len(d.Mesh))
	for axis, size := range slices.Backward(d.Mesh) {
		inMesh[axis], position = position%size, position/size
	}
	part := make([]int, rank)
	for axis := range min(rank, splitAxes) {
		if over := s.Over(axis); over >= 0 {
			part[axis] = inMesh[over]
		}
	}
	return part
}
