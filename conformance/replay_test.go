package conformance

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

// shortStride is how many of an operation's cases -short passes over for each that it runs.
// It is prime, so that the sample does not fall in step with a loop over types or sizes.
const shortStride = 13

// replayElsewhere, if set, takes a family's cases from the back ends of the CPU.
var replayElsewhere func(t *testing.T, fs functions, cases []testCase)

// replay runs a family's cases on every back end, with a subtest for each operation.
func replay(t *testing.T, family string, fs functions) {
	t.Helper()
	cases := readFamily(t, "testdata", family)
	if replayElsewhere != nil {
		replayElsewhere(t, fs, cases)
		return
	}
	if t.Run("onnx", func(t *testing.T) { replayExported(t, fs, cases) }); *onnxRuntime {
		return
	}
	var ops []string
	byOp := map[string][]*testCase{}
	for i, c := range cases {
		if byOp[c.Op] == nil {
			ops = append(ops, c.Op)
		}
		byOp[c.Op] = append(byOp[c.Op], &cases[i])
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		for turn, op := range ops {
			t.Run(op, func(t *testing.T) {
				for i, c := range byOp[op] {
					if !testing.Short() || (i+turn)%min(shortStride, len(byOp[op])) == 0 {
						replayCase(labelled{t, fmt.Sprintf("case %d, %v", i, c)}, fs, c, i+turn)
					}
				}
			})
		}
	})
}

// labelled says which case an error belongs to.
type labelled struct {
	testing.TB
	label string
}

func (l labelled) Errorf(format string, args ...any) {
	l.Helper()
	l.TB.Errorf("%s: %s", l.label, fmt.Sprintf(format, args...))
}

// variant is one way to run a case.
type variant struct {
	layout    int  // of every input, or of the first if mixed
	mixed     bool // each input takes the next layout
	compiled  bool
	constants bool // the compiled function captures every input but the first, as a model does its weights
}

func (v variant) String() string {
	text := layouts[v.layout].name
	if v.mixed {
		text = "mixed layouts from " + text
	}
	switch {
	case v.constants:
		return text + ", compiled with constants"
	case v.compiled:
		return text + ", compiled"
	}
	return text + ", lazy"
}

func variants(turn, inputs int) (all []variant) {
	for layout := range layouts {
		if !testing.Short() || layout == 0 || layout == 1+turn%(len(layouts)-1) {
			all = append(all, variant{layout: layout}, variant{layout: layout, compiled: true})
		}
	}
	if inputs > 1 {
		all = append(all, variant{layout: turn % len(layouts), mixed: true, compiled: true, constants: true})
	}
	return all
}

// replayCase stops at the first variant that fails.
func replayCase(t testing.TB, fs functions, c *testCase, turn int) {
	arrays := make([]array, len(c.Inputs))
	for i, input := range c.Inputs {
		var err error
		if arrays[i], err = input.array(); err != nil {
			t.Errorf("%v", err)
			return
		}
	}
	var stored []tenon.Tensor
	var views []view
	for _, v := range variants(turn, len(arrays)) {
		if !v.compiled || v.mixed { // otherwise the lazy variant has just arranged them
			stored, views = v.arrange(arrays)
		}
		if v.compiled && slices.Contains(sizedByData, c.Op) {
			continue
		}
		if v.layout != 0 && !v.mixed && !slices.ContainsFunc(views, func(v view) bool { return v != nil }) {
			continue
		}
		got, err := v.run(t, stored, func(stored []tenon.Tensor) []tenon.Tensor { return c.callOn(fs, stored, views) })
		if !c.verify(labelled{t, v.String()}, got, err) {
			return
		}
	}
}

// callOn applies the case's operation to views of the stored tensors.
func (c *testCase) callOn(fs functions, stored []tenon.Tensor, views []view) []tenon.Tensor {
	inputs := slices.Clone(stored)
	for i, view := range views {
		if view != nil {
			inputs[i] = view(inputs[i])
		}
		if len(c.Inputs[i].Names) > 0 {
			inputs[i] = inputs[i].Named(c.Inputs[i].shape().Names()...)
		}
	}
	return fs.call(c, inputs)
}

func (v variant) arrange(arrays []array) (stored []tenon.Tensor, views []view) {
	next := v.layout
	for _, a := range arrays {
		arranged, view := layouts[next%len(layouts)].arrange(a)
		stored, views = append(stored, arranged.tensor()), append(views, view)
		if v.mixed {
			next++
		}
	}
	return stored, views
}

func (v variant) run(t testing.TB, stored []tenon.Tensor, f func([]tenon.Tensor) []tenon.Tensor) ([]tenon.Tensor, error) {
	if !v.compiled {
		results := f(stored)
		return results, tenon.Eval(t.Context(), results)
	}
	passed := len(stored)
	if v.constants {
		passed = 1
	}
	traced := func(args []tenon.Tensor) []tenon.Tensor { return f(slices.Concat(args, stored[passed:])) }
	return tenon.Compile(traced).Call(t.Context(), stored[:passed])
}

var errorKinds = map[string]error{
	"ErrShape": tenon.ErrShape, "ErrDType": tenon.ErrDType, "ErrIndex": tenon.ErrIndex, "ErrValue": tenon.ErrValue,
}

// verify reports whether an outcome is the one that c expects.
func (c *testCase) verify(t testing.TB, got []tenon.Tensor, err error) bool {
	var public *tenon.Error
	switch {
	case c.Error != "" && errors.Is(err, errorKinds[c.Error]) && errors.As(err, &public):
		return true
	case c.Error != "":
		t.Errorf("got the error %v, want a *tenon.Error that is %s", err, c.Error)
		return false
	case err != nil || len(got) != len(c.Want):
		t.Errorf("got %d results and the error %v, want %d results", len(got), err, len(c.Want))
		return false
	}
	ok := true
	for i := range c.Want {
		ok = c.Want[i].matches(t, got[i], c.Close) && ok
	}
	return ok
}

func (s *storedTensor) matches(t testing.TB, got tenon.Tensor, within *closeness) bool {
	if s.Digest != nil && s.data == nil {
		data, err := tenon.Bytes(got)
		if err != nil || got.Shape() != s.shape() || crc32.ChecksumIEEE(data) != *s.Digest {
			t.Errorf("got %v (error %v), which is not the %v with the stored checksum", got.Shape(), err, s.shape())
			return false
		}
		s.data = data // so that a later variant or back end that fails is told where
	}
	if within == nil {
		return tenontest.Equal(t, got, s.tensor())
	}
	return tenontest.Within(t, got, s.tensor(), within.tolerance(s.DType.Part()))
}

// closeness is Close in suite/cases.py.
type closeness struct{ ULPs, Scale float64 }

func (c closeness) tolerance(dt dtype.DType) tenontest.Tolerance {
	epsilon, least := 0x1p-23, 0x1p-149
	if dt == dtype.F64 {
		epsilon, least = 0x1p-52, 0x1p-1074
	}
	tolerance := tenontest.Tolerance{Rel: c.ULPs * epsilon, Abs: c.ULPs * (epsilon*c.Scale + least)}
	if dt != dt.Accumulator() {
		format := dt.Minifloat()
		tolerance.Rel += format.Decode(format.Encode(1)+1) - 1
		tolerance.Abs += format.Decode(1)
	}
	return tolerance
}
