package amd64

import (
	"fmt"
	"slices"
	"strings"
)

// List implements vm.Target.
func (t *target) List() []string {
	listing := new(listing)
	t.assemble(listing)
	return listing.lines
}

// listing is a kernel in Intel's syntax. A loop's labels have its number.
type listing struct {
	lines []string
	loops int
	open  []int
}

func (l *listing) add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func (l *listing) startLoop() {
	l.loops++
	l.open = append(l.open, l.loops)
	l.add("jz end%d", l.loops)
	l.add("loop%d:", l.loops)
}

func (l *listing) endLoop() {
	last := len(l.open) - 1
	l.add("jnz loop%d", l.open[last])
	l.add("end%d:", l.open[last])
	l.open = l.open[:last]
}

// text spells one instruction. The variant is what a multiply and add puts on its opcode.
func (f *form) text(variant byte, evex bool, o *operands) string {
	evex = evex && !f.legacy && !f.alwaysVEX
	name := f.name
	if f.layout == fused {
		suffix := len(name) - len("ps")
		name = name[:suffix] + []string{"132", "213", "231"}[variant>>4] + name[suffix:]
	}
	if evex {
		name = strings.NewReplacer("vround", "vrndscale", "f128", "f32x4").Replace(name)
	}

	regBytes, rmBytes := f.operandBytes(o.width)
	reg, vvvv, rOrM := f.register(o.reg, regBytes), f.register(o.vvvv, o.width), o.address()
	if o.rm != inMemory {
		rOrM = f.register(o.rm, rmBytes)
	}
	if evex && strings.Contains(name, "cmp") {
		reg = fmt.Sprint("k", o.reg)
	}
	var fields []string
	switch {
	case f.layout == m:
		fields = []string{rOrM}
	case f.layout == mr || f == test:
		fields = []string{rOrM, reg}
	case f.layout == rm || f.layout == rInM:
		fields = []string{reg, rOrM}
	case f.layout == rvmr:
		fields = []string{reg, vvvv, rOrM, f.register(int(o.immediate>>4), o.width)}
	default:
		fields = []string{reg, vvvv, rOrM}
	}
	if o.predicate != 0 {
		fields[0] += fmt.Sprintf("{k%d}", o.predicate)
		if f.zeroing {
			fields[0] += "{z}"
		}
	}
	if f.immediate {
		fields = append(fields, fmt.Sprintf("%#x", o.immediate))
	}
	return name + " " + strings.Join(fields, ", ")
}

// operandBytes returns the widths of the registers in ModRM.reg and ModRM.r/m, which differ where lanes change size.
func (f *form) operandBytes(width int) (reg, rOrM int) {
	switch f {
	case vcvttpd2dq, vcvtpd2ps:
		return width / 2, width
	case vcvtdq2pd, vcvtps2pd, vcvtph2ps, vcvtps2ph, vpmovsxwd, vpmovzxwd, vpmovsxdq, vpmovzxdq, vpmovdw, vpmovqd:
		return width, width / 2
	case vpmovsxbd, vpmovzxbd, vpmovdb, vinsert128, vextract16:
		return width, 16
	}
	if slices.Contains(vbroadcast[:], f) {
		return width, 16
	}
	return width, width
}

var scalarNames = strings.Fields("rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15")

func (f *form) register(number, bytes int) string {
	switch {
	case f.legacy:
		return scalarNames[number]
	case f.alwaysVEX:
		return fmt.Sprint("k", number)
	}
	return fmt.Sprintf("%cmm%d", "xyz"[bytes/32], number)
}

func (o *operands) address() string {
	text := "pool"
	if o.base != codeRelative {
		text = scalarNames[o.base]
	}
	if o.index != none {
		text += fmt.Sprintf("+%s*%d", scalarNames[o.index], o.scale)
	}
	if o.disp != 0 {
		text += fmt.Sprintf("%+#x", o.disp)
	}
	return "[" + text + "]"
}
