package arm64

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// dotProducts are the instructions of the extensions, each of which adds to its destination.
var dotProducts = map[vm.ByteOp]*form{
	vm.DotSignedQuads: define(0x4E809400, "sdot v{d}.4s, v{n}.16b, v{m}.16b").product(accumulates,
		sdotByElement, sdotByElement),
	vm.DotBF16Pairs: define(0x6E40FC00, "bfdot v{d}.4s, v{n}.8h, v{m}.8h").product(accumulates,
		bfdotByElement, bfdotByElement),
	vm.DotQuads: define(0x4E809C00, "usdot v{d}.4s, v{n}.16b, v{m}.16b").product(accumulates,
		define(0x4F00F000, "sudot v{d}.4s, v{n}.16b, v{m}.4b[0]"), define(0x4F80F000,
			"usdot v{d}.4s, v{n}.16b, v{m}.4b[0]")),
}

var (
	sdotByElement  = define(0x4F80E000, "sdot v{d}.4s, v{n}.16b, v{m}.4b[0]")
	bfdotByElement = define(0x4F40F000, "bfdot v{d}.4s, v{n}.8h, v{m}.2h[0]")
	evenFields     = onFields(0x4E001800, "uzp1")
	addShorts      = define(0x4E608400, "add v{d}.8h, v{n}.8h, v{m}.8h")
)

// pairedProducts multiply the lower and the upper halves of two vectors into wider lanes, and add neighbours.
var pairedProducts = map[vm.ByteOp]struct{ lower, upper, sum *form }{
	vm.DotBytePairs: {
		define(0x0E20C000, "smull v{d}.8h, v{n}.8b, v{m}.8b"),
		define(0x4E20C000, "smull2 v{d}.8h, v{n}.16b, v{m}.16b"),
		define(0x4E60BC00, "addp v{d}.8h, v{n}.8h, v{m}.8h"),
	},
	vm.DotShortPairs: {
		define(0x0E60C000, "smull v{d}.4s, v{n}.4h, v{m}.4h"),
		define(0x4E60C000, "smull2 v{d}.4s, v{n}.8h, v{m}.8h"),
		define(0x4EA0BC00, "addp v{d}.4s, v{n}.4s, v{m}.4s"),
	},
}

func (t *target) ApplyToBytes(op vm.ByteOp, dst, a, b reg) {
	switch paired, isPaired := pairedProducts[op]; {
	case isPaired:
		t.emit(paired.sum, dst, t.emit(paired.lower, t.vector(), a, b), t.emit(paired.upper, t.vector(), a, b))
	case op == vm.AddShortPairs:
		sums := t.vector()
		t.ApplyToBytes(vm.DotShortPairs, sums, a, b)
		t.Apply(vm.Add, dtype.I32, dst, [3]reg{dst, sums})
	case op == vm.AddShorts:
		t.emit(addShorts, dst, a, b)
	case op == vm.PackShorts || op == vm.PackUnsignedShorts:
		t.emit(evenFields[1], dst, a, b)
	case op == vm.PackBytes || op == vm.PackUnsignedBytes:
		t.emit(evenFields[0], dst, a, b)
	case op == vm.LookUpBytes:
		t.emit(tbl, dst, a, b)
	case dotProducts[op] != nil:
		t.accumulate(dotProducts[op], dst, dst, a, b)
	default:
		panic(unsupported("operation %d on bytes", op))
	}
}
