package arm64

import "github.com/tenon-ml/tenon/internal/codegen/regalloc"

// anchor says that a register holds base + offset, for the accesses that cannot reach so far from base.
// The rows of a tile each keep one. An offset of 0 means that it holds nothing.
type anchor struct{ base, offset int }

// lastAccess is the latest load or store, which the next may join to make a pair.
type lastAccess struct {
	form *form
	operands
	end int // of the code after it
}

// access writes a load or store of a register at in's address.
func (a *assembler) access(f *form, register int, in *instr) {
	base := a.physical(in.Uses[regalloc.Base])
	switch in.Memory.Space {
	case regalloc.Frame:
		base = frameRegister
	case regalloc.Pool:
		base = poolRegister
	}
	base, offset := a.withinReach(f, base, int(in.Memory.Disp))
	o := operands{d: register, n: base, immediate: offset}
	if f.unit == 0 {
		o.immediate = int(in.Imm)
	}
	if first := a.last; first.form == f && first.end == len(a.code) && first.pairsWith(o) {
		first.a = register
		a.rewrite(first.end-instrBytes, f.paired, first.operands)
		a.last = lastAccess{}
		return
	}
	a.write(f.reaching(offset), o)
	a.last = lastAccess{f, o, len(a.code)}
}

func (l lastAccess) pairsWith(next operands) bool {
	const reach = 64 * vectorBytes
	neighbours := next.n == l.n && next.immediate == l.immediate+vectorBytes && next.d != l.d
	return l.form.paired != nil && neighbours && l.immediate%vectorBytes == 0 && -reach <= l.immediate &&
		l.immediate < reach
}

// withinReach returns the same address with an offset that an access can hold.
func (a *assembler) withinReach(f *form, base, offset int) (nearBase, nearOffset int) {
	if f.reaching(offset) != nil {
		return base, offset
	}
	for i, held := range a.anchors {
		if held.offset != 0 && held.base == base && f.reaching(offset-held.offset) != nil {
			return firstAnchor + i, offset - held.offset
		}
	}
	// A multiple of 4096 takes only one addition.
	nearOffset = offset & 0xFFF
	if f.reaching(nearOffset) == nil {
		nearOffset = 0
	}
	i := a.nextAnchor
	a.anchors[i], a.nextAnchor = anchor{base, offset - nearOffset}, (i+1)%anchorCount
	a.addOffset(firstAnchor+i, base, offset-nearOffset)
	return firstAnchor + i, nearOffset
}

func (a *assembler) dropAnchorsOn(base int) {
	for i := range a.anchors {
		if a.anchors[i].base == base {
			a.anchors[i] = anchor{}
		}
	}
}

// addOffset sets dst to base plus any offset of 32 bits.
func (a *assembler) addOffset(dst, base, offset int) {
	low, high, whole, size := addLow, addHigh, addScalar, offset
	if offset < 0 {
		low, high, whole, size = subLow, subHigh, subScalar, -offset
	}
	if size >= 1<<24 {
		a.write(movz, operands{d: offsetRegister, immediate: size & 0xFFFF})
		a.write(movk, operands{d: offsetRegister, immediate: size >> 16})
		a.write(whole, operands{d: dst, n: base, m: offsetRegister})
		return
	}
	if size >= 1<<12 {
		a.write(high, operands{d: dst, n: base, immediate: size >> 12})
		base = dst
	}
	if size&0xFFF != 0 || base != dst {
		a.write(low, operands{d: dst, n: base, immediate: size & 0xFFF})
	}
}
