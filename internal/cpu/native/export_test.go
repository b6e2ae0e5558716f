package native

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/codegen/amd64"
	"github.com/tenon-ml/tenon/internal/codegen/arm64"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// WithoutExtensions has the back ends that are opened before restore use no optional instructions.
func WithoutExtensions() (restore func()) {
	widest := slices.Clone(instructionSets)
	for _, plain := range []*vm.Machine{amd64.AVX512, amd64.AVX2, arm64.NEON(arm64.Extensions{})} {
		i := slices.IndexFunc(widest, func(set instructionSet) bool { return set.machine.Name == plain.Name })
		if i >= 0 {
			instructionSets[i].machine = plain
		}
	}
	return func() { instructionSets = widest }
}
