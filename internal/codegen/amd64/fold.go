package amd64

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/codegen/regalloc"
)

// foldLoads makes a whole vector the memory operand of the instruction after its load, if nothing else uses it.
// A loop that keeps all the vector units busy has no slot to spare for the load.
func (t *target) foldLoads() {
	instrs := t.program.Instrs
	mentions := t.program.Mentions()
	kept := instrs[:0]
	for _, in := range instrs {
		if len(kept) > 0 && in.Kind == regalloc.Plain && in.Memory.Space == regalloc.NoMemory {
			load := &kept[len(kept)-1]
			isWhole := load.Form == vmovups && int(load.Width) == t.machine.VectorBytes
			if isWhole && load.Memory.Space == regalloc.Pointer && mentions[load.Def] == 2 && fold(&in, load) {
				*load = in
				continue
			}
		}
		kept = append(kept, in)
	}
	t.program.Instrs = kept
}

// fold reports whether in can read what load does, and if so makes it.
func fold(in, load *instr) bool {
	place := slices.Index(in.Uses[:], load.Def)
	if place < 0 || in.Foldable>>place&1 == 0 {
		return false
	}
	in.Uses[place] = 0
	in.Uses[regalloc.Base], in.Uses[regalloc.Index] = load.Uses[regalloc.Base], load.Uses[regalloc.Index]
	in.Memory = load.Memory
	return true
}
