package arm64

// The instructions on scalars. A branch's immediate is a distance in bytes.
var (
	mov       = define(0xAA0003E0, "mov x{d}, x{m}")
	movz      = define(0xD2800000, "mov x{d}, #{I}").with(field(5, 16, 1))
	movk      = define(0xF2A00000, "movk x{d}, #{I}, lsl #16").with(field(5, 16, 1))
	addLow    = define(0x91000000, "add x{d}, x{n}, #{I}").with(field(10, 12, 1)).as(locates)
	addHigh   = define(0x91400000, "add x{d}, x{n}, #{I}, lsl #12").with(field(10, 12, 1))
	subLow    = define(0xD1000000, "sub x{d}, x{n}, #{I}").with(field(10, 12, 1))
	subHigh   = define(0xD1400000, "sub x{d}, x{n}, #{I}, lsl #12").with(field(10, 12, 1))
	addScalar = define(0x8B000000, "add x{d}, x{n}, x{m}, lsl #{I}").with(field(10, 6, 1))
	subScalar = define(0xCB000000, "sub x{d}, x{n}, x{m}")
	madd      = define(0x9B000000, "madd x{d}, x{n}, x{m}, x{a}")
	adr       = define(0x10000000, "adr x{d}, {I}").with(field(5, 19, 4))
	branch    = define(0x14000000, "b {I}").with(field(0, 26, 4))
	cbz       = define(0xB4000000, "cbz x{d}, {I}").with(field(5, 19, 4))
	cbnz      = define(0xB5000000, "cbnz x{d}, {I}").with(field(5, 19, 4))
	ret       = define(0xD65F03C0, "ret")
)

// The loads and stores. The arrays go by the number of bytes.
var (
	loadScalar  = access(0xF9400000, 8, "ldr", "ldur", "x{d}")
	storeScalar = access(0xF9000000, 8, "str", "stur", "x{d}")
	prefetch    = access(0xF9800000, 8, "prfm", "prfum", "pldl1keep")

	ldr = [...]*form{
		1: access(0x3D400000, 1, "ldr", "ldur", "b{d}"), 2: access(0x7D400000, 2, "ldr", "ldur", "h{d}"),
		4: access(0xBD400000, 4, "ldr", "ldur", "s{d}"), 8: access(0xFD400000, 8, "ldr", "ldur", "d{d}"),
		16: access(0x3DC00000, 16, "ldr", "ldur", "q{d}").inPairs(0xAD400000, "ldp"),
	}
	str = [...]*form{
		1: access(0x3D000000, 1, "str", "stur", "b{d}"), 2: access(0x7D000000, 2, "str", "stur", "h{d}"),
		4: access(0xBD000000, 4, "str", "stur", "s{d}"), 8: access(0xFD000000, 8, "str", "stur", "d{d}"),
		16: access(0x3D800000, 16, "str", "stur", "q{d}").inPairs(0xAD000000, "stp"),
	}
	ld1  = laneAccesses(0x0D400000, "ld1")
	st1  = laneAccesses(0x0D000000, "st1")
	ld1r = [...]*form{
		1: define(0x4D40C000, "ld1r {v{d}.16b}, [x{n}]").as(accesses),
		2: define(0x4D40C400, "ld1r {v{d}.8h}, [x{n}]").as(accesses),
		4: define(0x4D40C800, "ld1r {v{d}.4s}, [x{n}]").as(accesses),
		8: define(0x4D40CC00, "ld1r {v{d}.2d}, [x{n}]").as(accesses),
	}
)

func (f *form) inPairs(word uint32, name string) *form {
	f.paired = define(word, name+" q{d}, q{a}, [x{n}, #{I}]").with(field(15, 7, vectorBytes))
	return f
}

func laneAccesses(word uint32, name string) [9]*form {
	of := func(bytes int, size uint32, lane string) *form {
		return define(word|size, name+" {v{d}."+lane+"}[{I}], [x{n}]").as(accesses).with(laneOf(bytes))
	}
	return [...]*form{1: of(1, 0, "b"), 2: of(2, 0x4000, "h"), 4: of(4, 0x8000, "s"), 8: of(8, 0x8400, "d")}
}

// Arithmetic on floats.
var (
	fadd   = binaryOp(0x4E20D400, "fadd")
	fsub   = binaryOp(0x4EA0D400, "fsub")
	fdiv   = binaryOp(0x6E20FC00, "fdiv")
	fmax   = binaryOp(0x4E20F400, "fmax")
	fmin   = binaryOp(0x4EA0F400, "fmin")
	fcmeq  = binaryOp(0x4E20E400, "fcmeq")
	fcmge  = binaryOp(0x6E20E400, "fcmge")
	fcmgt  = binaryOp(0x6EA0E400, "fcmgt")
	fmul   = floatProduct(0x6E20DC00, 0x4F809000, "fmul", computes)
	fmla   = floatProduct(0x4E20CC00, 0x4F801000, "fmla", accumulates)
	fmls   = floatProduct(0x4EA0CC00, 0x4F805000, "fmls", accumulates)
	fneg   = unary(0x6EA0F800, "fneg")
	fsqrt  = unary(0x6EA1F800, "fsqrt")
	frintn = unary(0x4E218800, "frintn")
	frintm = unary(0x4E219800, "frintm")
	frintp = unary(0x4EA18800, "frintp")
	frintz = unary(0x4EA19800, "frintz")
)

// Arithmetic on integers and bits.
var (
	add   = binaryOp(0x4EA08400, "add")
	sub   = binaryOp(0x6EA08400, "sub")
	cmeq  = binaryOp(0x6EA08C00, "cmeq")
	cmgt  = binaryOp(0x4EA03400, "cmgt")
	cmhi  = binaryOp(0x6EA03400, "cmhi")
	ushl  = binaryOp(0x6EA04400, "ushl")
	neg   = unary(0x6EA0B800, "neg")
	sshl  = narrowOnly(0x4EA04400, "sshl")
	mul   = narrowOnly(0x4EA09C00, "mul")
	smax  = narrowOnly(0x4EA06400, "smax")
	smin  = narrowOnly(0x4EA06C00, "smin")
	umax  = narrowOnly(0x6EA06400, "umax")
	umin  = narrowOnly(0x6EA06C00, "umin")
	umaxp = define(0x6EA0A400, "umaxp v{d}.4s, v{n}.4s, v{m}.4s")
	umull = define(0x2EA0C000, "umull v{d}.2d, v{n}.2s, v{m}.2s")

	shl = pair{
		define(0x4F205400, "shl v{d}.4s, v{n}.4s, #{I}").with(field(16, 5, 1)),
		define(0x4F405400, "shl v{d}.2d, v{n}.2d, #{I}").with(field(16, 6, 1)),
	}
	ushr = pair{
		define(0x6F200400, "ushr v{d}.4s, v{n}.4s, #{I}").with(rightShift(32)),
		define(0x6F400400, "ushr v{d}.2d, v{n}.2d, #{I}").with(rightShift(64)),
	}
	sshr = pair{define(0x4F200400, "sshr v{d}.4s, v{n}.4s, #{I}").with(rightShift(32))}
	sri  = define(0x6F204400, "sri v{d}.4s, v{n}.4s, #{I}").with(rightShift(32)).as(accumulates)

	and  = bitwise(0x4E201C00, "and")
	orr  = bitwise(0x4EA01C00, "orr")
	eor  = bitwise(0x6E201C00, "eor")
	bsl  = bitwise(0x6E601C00, "bsl").as(selects)
	bit  = bitwise(0x6EA01C00, "bit")
	bif  = bitwise(0x6EE01C00, "bif")
	mvn  = define(0x6E205800, "mvn v{d}.16b, v{n}.16b")
	zero = define(0x6F00E400, "movi v{d}.2d, #0")
)

// Conversions. Those between widths go by the bytes of the narrower lanes.
var (
	scvtf  = unary(0x4E21D800, "scvtf")
	fcvtzs = unary(0x4EA1B800, "fcvtzs")

	sxtl = [...]*form{
		1: define(0x0F08A400, "sxtl v{d}.8h, v{n}.8b"), 2: define(0x0F10A400, "sxtl v{d}.4s, v{n}.4h"),
		4: define(0x0F20A400, "sxtl v{d}.2d, v{n}.2s"),
	}
	uxtl = [...]*form{
		1: define(0x2F08A400, "uxtl v{d}.8h, v{n}.8b"), 2: define(0x2F10A400, "uxtl v{d}.4s, v{n}.4h"),
		4: define(0x2F20A400, "uxtl v{d}.2d, v{n}.2s"),
	}
	xtn = [...]*form{
		1: define(0x0E212800, "xtn v{d}.8b, v{n}.8h"), 2: define(0x0E612800, "xtn v{d}.4h, v{n}.4s"),
		4: define(0x0EA12800, "xtn v{d}.2s, v{n}.2d"),
	}
	fcvtl = [...]*form{2: define(0x0E217800, "fcvtl v{d}.4s, v{n}.4h"), 4: define(0x0E617800, "fcvtl v{d}.2d, v{n}.2s")}
	fcvtn = [...]*form{2: define(0x0E216800, "fcvtn v{d}.4h, v{n}.4s"), 4: define(0x0E616800, "fcvtn v{d}.2s, v{n}.2d")}
)

// Moves between lanes, and to and from scalars.
var (
	zip1    = binaryOp(0x4E803800, "zip1")
	zip2    = binaryOp(0x4E807800, "zip2")
	uzp1    = define(0x4E801800, "uzp1 v{d}.4s, v{n}.4s, v{m}.4s")
	uzp2    = define(0x4E805800, "uzp2 v{d}.4s, v{n}.4s, v{m}.4s")
	trn1    = define(0x4E802800, "trn1 v{d}.4s, v{n}.4s, v{m}.4s")
	trn2    = define(0x4E806800, "trn2 v{d}.4s, v{n}.4s, v{m}.4s")
	rev64   = define(0x4EA00800, "rev64 v{d}.4s, v{n}.4s")
	ext     = define(0x6E000000, "ext v{d}.16b, v{n}.16b, v{m}.16b, #{I}").with(field(11, 4, 1))
	dupLane = define(0x4E040400, "dup v{d}.4s, v{n}.s[{I}]").with(field(19, 2, 1))
	tbl     = define(0x4E000000, "tbl v{d}.16b, {v{n}.16b}, v{m}.16b")
	tbx     = define(0x4E001000, "tbx v{d}.16b, {v{n}.16b}, v{m}.16b").as(accumulates)
	dup     = pair{define(0x4E040C00, "dup v{d}.4s, w{n}"), define(0x4E080C00, "dup v{d}.2d, x{n}")}
	fmov    = define(0x9E660000, "fmov x{d}, d{n}")
)
