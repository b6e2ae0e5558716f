package amd64

import (
	"strconv"
	"strings"
)

// layout says where an instruction's operands go, in the order destination, sources.
// The letters are the fields: r for ModRM.reg, v for vvvv, m for ModRM.r/m.
type layout uint8

const (
	rvm         layout = iota
	rm                 // one source
	mr                 // writes r/m: a store, or an extraction
	rvmr               // a third source in the high half of an immediate byte
	fused              // a multiply and add, which overwrites one of its three sources
	m                  // r/m alone; the opcode goes on in ModRM.reg
	rInM               // overwrites its first source
	accumulates        // adds to its first source what it makes of two more
)

// form is one row of the encoding table.
type form struct {
	name                  string
	prefix, space, opcode byte
	digit                 int
	layout                layout
	w, wIfEVEX            bool
	legacy, alwaysVEX     bool
	immediate, commutes   bool
	zeroing               bool
	dispUnit              int // what EVEX scales a one-byte displacement by; 0 if we use four bytes
}

const wholeVector = -1

var forms []*form

// define adds a form, described much as the processor manuals do.
func define(name, description string) *form {
	f := &form{name: name}
	flags := map[string]*bool{
		"W1": &f.w, "EVEX.W1": &f.wIfEVEX, "legacy": &f.legacy, "VEX": &f.alwaysVEX,
		"ib": &f.immediate, "commutes": &f.commutes, "zeroing": &f.zeroing,
	}
	for word := range strings.FieldsSeq(description) {
		if flag, ok := flags[word]; ok {
			*flag = true
		} else if value, ok := fields[word]; ok {
			value(f)
		} else {
			opcode, err := strconv.ParseUint(strings.TrimPrefix(word, "0x"), 16, 8)
			if err != nil {
				panic(name + ": " + err.Error())
			}
			f.opcode = byte(opcode)
		}
	}
	forms = append(forms, f)
	return f
}

var fields = map[string]func(*form){
	"66": func(f *form) { f.prefix = 1 }, "F3": func(f *form) { f.prefix = 2 }, "F2": func(f *form) { f.prefix = 3 },
	"0F": func(f *form) { f.space = 1 }, "0F38": func(f *form) { f.space = 2 }, "0F3A": func(f *form) { f.space = 3 },
	"rvm": func(f *form) { f.layout = rvm }, "rm": func(f *form) { f.layout = rm },
	"mr":   func(f *form) { f.layout = mr },
	"rvmr": func(f *form) { f.layout = rvmr }, "fused": func(f *form) { f.layout = fused },
	"r*=m":    func(f *form) { f.layout = rInM },
	"r+=vm":   func(f *form) { f.layout = accumulates },
	"/1":      func(f *form) { f.layout, f.digit = m, 1 },
	"disp8*4": func(f *form) { f.dispUnit = 4 }, "disp8*8": func(f *form) { f.dispUnit = 8 },
	"disp8*V": func(f *form) { f.dispUnit = wholeVector },
}

// pair holds the forms for lanes of 32 and of 64 bits.
type pair [2]*form

func (p pair) of(laneBytes int) *form { return p[laneBytes/8] }

func floats(name, description string) pair {
	return pair{define(name+"ps", description+" disp8*V"), define(name+"pd", "66 EVEX.W1 disp8*V "+description)}
}

// byW is for instructions whose W bit picks the lanes' width.
func byW(narrow, wide, description string) pair {
	return pair{define(narrow, description+" disp8*V"), define(wide, "W1 disp8*V "+description)}
}

func integers(name, narrow, wide string) pair {
	return pair{define(name+"d", "66 rvm disp8*V "+narrow), define(name+"q", "66 rvm EVEX.W1 disp8*V "+wide)}
}

var (
	movLoad  = define("mov", "legacy W1 0x8B rm")
	movStore = define("mov", "legacy W1 0x89 mr")
	lea      = define("lea", "legacy W1 0x8D rm")
	imul     = define("imul", "legacy W1 0F 0xAF r*=m")
	test     = define("test", "legacy W1 0x85 r*=m")
	dec      = define("dec", "legacy W1 0xFF /1")
	prefetch = define("prefetcht0", "legacy 0F 0x18 /1")

	vmovups      = define("vmovups", "0F 0x10 rm disp8*V")
	vmovupsStore = define("vmovups", "0F 0x11 mr disp8*V")
	vmovntps     = define("vmovntps", "0F 0x2B mr disp8*V")
	vmovdqu8     = define("vmovdqu8", "F2 0F 0x6F rm zeroing disp8*V")
	vmovdqu8To   = define("vmovdqu8", "F2 0F 0x7F mr disp8*V")
	vmovd        = define("vmovd", "66 0F 0x6E rm disp8*4")
	vmovq        = define("vmovq", "66 0F 0x6E W1 rm disp8*8")
	kmovq        = define("kmovq", "VEX 0F 0x90 W1 rm")
	kmovqStore   = define("kmovq", "VEX 0F 0x91 W1 mr")
	kandw        = define("kandw", "VEX 0F 0x41 rvm")
	korw         = define("korw", "VEX 0F 0x45 rvm")
	kortestw     = define("kortestw", "VEX 0F 0x98 r*=m")
	kxorw        = define("kxorw", "VEX 0F 0x47 rvm")

	vadd    = floats("vadd", "0F 0x58 rvm commutes")
	vsub    = floats("vsub", "0F 0x5C rvm")
	vmul    = floats("vmul", "0F 0x59 rvm commutes")
	vdiv    = floats("vdiv", "0F 0x5E rvm")
	vsqrt   = floats("vsqrt", "0F 0x51 rm")
	vmax    = floats("vmax", "0F 0x5F rvm")
	vmin    = floats("vmin", "0F 0x5D rvm")
	vcmp    = floats("vcmp", "0F 0xC2 rvm ib")
	vand    = floats("vand", "0F 0x54 rvm commutes")
	vor     = floats("vor", "0F 0x56 rvm commutes")
	vxor    = floats("vxor", "0F 0x57 rvm commutes")
	vunpckl = floats("vunpckl", "0F 0x14 rvm")
	vunpckh = floats("vunpckh", "0F 0x15 rvm")
	vround  = pair{define("vroundps", "66 0F3A 0x08 rm ib"), define("vroundpd", "66 0F3A 0x09 EVEX.W1 rm ib")}
	vfmadd  = byW("vfmaddps", "vfmaddpd", "66 0F38 0x98 fused")
	vfmsub  = byW("vfmsubps", "vfmsubpd", "66 0F38 0x9A fused")
	vfnmadd = byW("vfnmaddps", "vfnmaddpd", "66 0F38 0x9C fused")
	vblendm = byW("vblendmps", "vblendmpd", "66 0F38 0x65 rvm")
	vblendv = define("vblendvps", "66 0F3A 0x4A rvmr")

	vpadd    = integers("vpadd", "0F 0xFE commutes", "0F 0xD4 commutes")
	vpsub    = integers("vpsub", "0F 0xFA", "0F 0xFB")
	vpcmpeq  = integers("vpcmpeq", "0F 0x76 commutes", "0F38 0x29 commutes")
	vpcmpgt  = integers("vpcmpgt", "0F 0x66", "0F38 0x37")
	vpmulld  = define("vpmulld", "66 0F38 0x40 rvm commutes")
	vpmuludq = define("vpmuludq", "66 0F 0xF4 EVEX.W1 rvm commutes")
	vpmaxsd  = define("vpmaxsd", "66 0F38 0x3D rvm commutes")
	vpmaxud  = define("vpmaxud", "66 0F38 0x3F rvm commutes")
	vpminsd  = define("vpminsd", "66 0F38 0x39 rvm commutes")
	vpminud  = define("vpminud", "66 0F38 0x3B rvm commutes")
	vpsllv   = byW("vpsllvd", "vpsllvq", "66 0F38 0x47 rvm")
	vpsrlv   = byW("vpsrlvd", "vpsrlvq", "66 0F38 0x45 rvm")
	vprolvd  = define("vprolvd", "66 0F38 0x15 rvm")
	vtestps  = define("vtestps", "66 0F38 0x0E r*=m")
	vpsravd  = define("vpsravd", "66 0F38 0x46 rvm")

	vcvtdq2ps  = define("vcvtdq2ps", "0F 0x5B rm")
	vcvttps2dq = define("vcvttps2dq", "F3 0F 0x5B rm")
	vcvtdq2pd  = define("vcvtdq2pd", "F3 0F 0xE6 rm")
	vcvttpd2dq = define("vcvttpd2dq", "66 0F 0xE6 EVEX.W1 rm")
	vcvtps2pd  = define("vcvtps2pd", "0F 0x5A rm")
	vcvtpd2ps  = define("vcvtpd2ps", "66 0F 0x5A EVEX.W1 rm")
	vcvtph2ps  = define("vcvtph2ps", "66 0F38 0x13 rm")
	vcvtps2ph  = define("vcvtps2ph", "66 0F3A 0x1D mr ib")
	vpmovsxbd  = define("vpmovsxbd", "66 0F38 0x21 rm")
	vpmovzxbd  = define("vpmovzxbd", "66 0F38 0x31 rm")
	vpmovsxwd  = define("vpmovsxwd", "66 0F38 0x23 rm")
	vpmovzxwd  = define("vpmovzxwd", "66 0F38 0x33 rm")
	vpmovsxdq  = define("vpmovsxdq", "66 0F38 0x25 rm")
	vpmovzxdq  = define("vpmovzxdq", "66 0F38 0x35 rm")
	vpmovdb    = define("vpmovdb", "F3 0F38 0x31 mr")
	vpmovdw    = define("vpmovdw", "F3 0F38 0x33 mr")
	vpmovqd    = define("vpmovqd", "F3 0F38 0x35 mr")

	vpshufb    = define("vpshufb", "66 0F38 0x00 rvm")
	vpshufd    = define("vpshufd", "66 0F 0x70 rm ib")
	vshufps    = define("vshufps", "0F 0xC6 rvm ib")
	vperm2f128 = define("vperm2f128", "66 0F3A 0x06 rvm ib")
	vshuff32x4 = define("vshuff32x4", "66 0F3A 0x23 rvm ib")
	vinsert128 = define("vinsertf128", "66 0F3A 0x18 rvm ib")
	vextract16 = define("vextractf128", "66 0F3A 0x19 mr ib")

	// These go by an element's size in bytes.
	vpinsr = [...]*form{
		1: define("vpinsrb", "66 0F3A 0x20 rvm ib"), 2: define("vpinsrw", "66 0F 0xC4 rvm ib"),
		4: define("vpinsrd", "66 0F3A 0x22 rvm ib"), 8: define("vpinsrq", "66 0F3A 0x22 W1 rvm ib"),
	}
	vpextr = [...]*form{
		1: define("vpextrb", "66 0F3A 0x14 mr ib"), 2: define("vpextrw", "66 0F3A 0x15 mr ib"),
		4: define("vpextrd", "66 0F3A 0x16 mr ib"), 8: define("vpextrq", "66 0F3A 0x16 W1 mr ib"),
	}
	vbroadcast = [...]*form{
		1: define("vpbroadcastb", "66 0F38 0x78 rm"), 2: define("vpbroadcastw", "66 0F38 0x79 rm"),
		4: define("vbroadcastss", "66 0F38 0x18 rm disp8*4"),
		8: define("vpbroadcastq", "66 0F38 0x59 EVEX.W1 rm disp8*8"),
	}
)

// foldable returns a bit for each source that may be in memory.
func (f *form) foldable() uint8 {
	switch {
	case f.alwaysVEX && (f.layout == rvm || f.layout == rInM):
		return 0
	case f.layout == fused:
		return 0b111
	case f.layout == accumulates:
		return 0b100
	case f.commutes:
		return 0b11
	case f.layout == rvm || f.layout == rvmr || f.layout == rInM:
		return 0b10
	case f.layout == rm:
		return 0b1
	}
	return 0
}
