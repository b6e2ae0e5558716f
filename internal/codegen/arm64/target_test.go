package arm64

import (
	"errors"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/regalloc"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// raised returns the error with which writing some instructions panics, if it does.
func raised(write func(t vm.Target, r reg)) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = value.(error)
		}
	}()
	t := NEON(Extensions{}).NewTarget(2, 0)
	write(t, t.New(regalloc.Vector, 1))
	return nil
}

// This is what tells someone without an Arm processor that a new operation needs lowering here too.
func TestEveryOperationIsLowered(t *testing.T) {
	for op := range vm.OpCount {
		takes := func(lane dtype.DType) bool {
			return raised(func(t vm.Target, r reg) { t.Apply(op, lane, r, [3]reg{r, r, r}) }) == nil
		}
		if !slices.ContainsFunc([]dtype.DType{dtype.F32, dtype.I32, dtype.U64}, takes) {
			t.Errorf("operation %d is lowered for no type", op)
		}
	}
	for op := range vm.ByteOpCount {
		if err := raised(func(t vm.Target, r reg) { t.ApplyToBytes(op, r, r, r) }); err != nil {
			t.Error(err)
		}
	}
}

func TestAnOperationWithoutInstructionsIsAFault(t *testing.T) {
	for name, write := range map[string]func(t vm.Target, r reg){
		"Mul of I64":  func(t vm.Target, r reg) { t.Apply(vm.Mul, dtype.I64, r, [3]reg{r, r}) },
		"Sqrt of I32": func(t vm.Target, r reg) { t.Apply(vm.Sqrt, dtype.I32, r, [3]reg{r}) },
		"F32 shifted": func(t vm.Target, r reg) { t.Apply(vm.ShiftLeft, dtype.F32, r, [3]reg{r, r}) },
		"I64 to F32":  func(t vm.Target, r reg) { t.Convert(r, dtype.F32, r, dtype.I64) },
		"on bytes":    func(t vm.Target, r reg) { t.ApplyToBytes(vm.ByteOpCount, r, r, r) },
	} {
		if err := raised(write); !errors.Is(err, fault.ErrBackend) {
			t.Errorf("%s: got %v, want ErrBackend", name, err)
		}
	}
}

// longestInnerLoop returns the body of the longest loop that has no other inside it.
func longestInnerLoop(words []uint32) (body []uint32) {
	lastBranch := 0
	for i, word := range words {
		if word>>24 != cbnz.word>>24 {
			continue
		}
		if start := i + int(int32(word<<8)>>13); start > lastBranch && i-start > len(body) {
			body = words[start:i]
		}
		lastBranch = i
	}
	return body
}

func TestTheProductLoopIsLean(t *testing.T) {
	const products = kernel.GEMMUnroll * kernel.TileRows * 4
	machine := NEON(Extensions{})
	for _, aRow := range []int{64, 1024, 11008} {
		columns := kernel.PanelColumns(machine, dtype.F32)
		code, _ := kernel.GEMM{
			DType: dtype.F32, BType: dtype.F32, Rows: kernel.TileRows, Columns: columns,
			ATile: kernel.TileRows * aRow, ARow: aRow, ADepth: 1, BDepth: columns, CRow: columns,
		}.Write(machine).Finish()
		body := longestInnerLoop(wordsOf(code))
		count := func(f *form, operandBits uint32) int {
			return len(slices.DeleteFunc(slices.Clone(body), func(word uint32) bool {
				return word&^operandBits != f.word
			}))
		}
		const threeRegisters, withOffset = 0x1F03FF, 0x3FFFFF
		got := [3]int{
			count(fmla.of(4).byElement[0], threeRegisters), count(ldr[4], withOffset),
			count(ldr[vectorBytes].paired, withOffset),
		}
		if want := [3]int{products, products / 4, 2 * kernel.GEMMUnroll}; got != want {
			t.Errorf("rows of %d: FMLA by element, LDR and LDP number %v, want %v", aRow, got, want)
		}
		// The rest is prefetching and arithmetic on addresses, which leaves no room for a spill.
		prefetches := kernel.PrefetchesPerTurn(machine)
		if rest, most := len(body)-got[0]-got[1]-got[2], 2*prefetches+3+kernel.TileRows-1; rest > most {
			t.Errorf("rows of %d: %d other instructions, want at most %d", aRow, rest, most)
		}
	}
}
