package native

import (
	"golang.org/x/sys/cpu"

	"github.com/tenon-ml/tenon/internal/codegen/arm64"
)

var instructionSets = []instructionSet{
	{arm64.NEON(arm64.Present()), arm64.NEON(arm64.Extensions{}), "NEON", cpu.ARM64.HasASIMD},
}
