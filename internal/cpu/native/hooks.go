package native

import "slices"

// WithoutExtensions has the back ends that are opened before restore use no optional instructions. It is for tests,
// but in a test file of this package it would make Go compile all that imports the package a second time.
func WithoutExtensions() (restore func()) {
	widest := slices.Clone(instructionSets)
	for i, set := range widest {
		instructionSets[i].machine = set.plain
	}
	return func() { instructionSets = widest }
}
