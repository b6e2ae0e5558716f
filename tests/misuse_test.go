package tenon_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"go/ast"
	"hash/fnv"
	"io"
	"maps"
	"reflect"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

var misuseCalls = flag.Int("misuse", 200, "calls of each function in TestMisuseIsAnErrorAndNeverAPanic")

// packageFunctions is listed by hand, since reflection finds only methods.
var packageFunctions = map[string]any{
	"Name": tenon.Name, "NewShape": tenon.NewShape, "Threads": tenon.Threads, "MemoryLimit": tenon.MemoryLimit,
	"CacheLimit": tenon.CacheLimit, "FixedSize": tenon.FixedSize,
	"FromSlice": tenon.FromSlice[int], "Wrap": tenon.Wrap[float32], "Scalar": tenon.Scalar[uint64], "FromBytes": tenon.FromBytes,
	"Zeros": tenon.Zeros, "Ones": tenon.Ones, "Full": tenon.Full,
	"Arange": tenon.Arange, "Linspace": tenon.Linspace, "Iota": tenon.Iota, "Eye": tenon.Eye,
	"Where": tenon.Where, "Concat": tenon.Concat, "Attention": tenon.Attention,
	"Stack": tenon.Stack, "Meshgrid": tenon.Meshgrid, "Einsum": tenon.Einsum, "FromImage": tenon.FromImage, "ToImage": tenon.ToImage,
	"Eval": tenon.Eval, "Release": tenon.Release, "Explain": tenon.Explain,
	"Data": tenon.Data[float64], "DataInto": tenon.DataInto[int], "Item": tenon.Item[float32], "Bytes": tenon.Bytes,
	"DataContext": tenon.DataContext[float64],
	"Complex":     tenon.Complex, "NewRNG": tenon.NewRNG, "NewRNG128": tenon.NewRNG128, "Overwrite": tenon.Overwrite,
	"Leaves": tenon.Leaves, "Map": tenon.Map[any], "NewMesh": tenon.NewMesh,
	"FromReaderAt": func(data []byte, s tenon.Shape) tenon.Tensor {
		return tenon.FromReaderAt(bytes.NewReader(data), s, nil)
	},
	"BlocksFromReaderAt": func(data []byte, s tenon.Shape, f tenon.BlockFormat) tenon.Tensor {
		return tenon.BlocksFromReaderAt(bytes.NewReader(data), s, f, nil)
	},
	"CheckFinite":    func(on bool) { tenon.CheckFinite(on); tenon.CheckFinite(false) },
	"SetDebugOutput": func() { tenon.SetDebugOutput(io.Discard) },
	"NewOperation": func(name string, args []tenon.Tensor, result tenon.Shape) []tenon.Tensor {
		return tenon.NewOperation(name, func(*tenon.Invocation) error { return nil }).Apply(args, result)
	},
	"Compile": func(ctx context.Context, f func(any) any, in any, options ...tenon.Option) (any, error) {
		return tenon.Compile(f, options...).Call(ctx, in)
	},
}

func TestEveryFunctionIsListedForMisuse(t *testing.T) {
	for _, file := range rootSources(t) {
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.IsExported() && packageFunctions[f.Name.Name] == nil {
				t.Errorf("add %s to packageFunctions", f.Name)
			}
		}
	}
}

func everyFunction() map[string]any {
	functions := maps.Clone(packageFunctions)
	for _, receiver := range []any{tenon.Tensor{}, tenon.Shape{}, tenon.Axis(0), tenon.Dim{}, tenon.DType(0), tenon.RNG{}} {
		for method := range reflect.TypeOf(receiver).Methods() {
			functions[reflect.TypeOf(receiver).Name()+"."+method.Name] = method.Func.Interface()
		}
	}
	functions["Tensor.Format"] = func(x tenon.Tensor, verb uint8) string { return fmt.Sprintf("%+09.2"+string("vfdtq"[verb%5]), x) }
	// So few calls of Attention are valid by chance that it gets help.
	functions["Attention.alike"] = func(q, k tenon.Tensor, row, feature tenon.Axis, o tenon.AttentionOptions) tenon.Tensor {
		q, k = q.Cast(tenon.F32), k.Cast(tenon.F32)
		return tenon.Attention(q, k, k, row, row, feature, o)
	}
	return functions
}

func TestMisuseIsAnErrorAndNeverAPanic(t *testing.T) {
	functions := everyFunction()
	tenon.SetDebugOutput(io.Discard)
	defer tenon.SetDebugOutput(nil)
	enginetest.EachBackend(t, func(t *testing.T) {
		evaluated := 0
		for _, name := range slices.Sorted(maps.Keys(functions)) {
			seed := fnv.New64()
			_, _ = seed.Write([]byte(name))
			m := misuse{t: t, name: name, f: reflect.ValueOf(functions[name]), oddArguments: newOddArguments(seed.Sum64())}
			size := bytesAllocatedBy(func() {
				for i := 0; i < *misuseCalls && !m.failed; i++ {
					m.call()
				}
			})
			if size > uint64(*misuseCalls)<<18 {
				t.Errorf("%s allocated %d bytes", name, size)
			}
			evaluated += m.evaluated
		}
		if calls := len(functions) * *misuseCalls; evaluated < calls/10 {
			t.Errorf("only %d of %d calls got as far as values", evaluated, calls)
		}
	})
}

// misuse calls one function, and follows its results through to their values.
type misuse struct {
	*oddArguments
	t         *testing.T
	name      string
	f         reflect.Value
	args      []reflect.Value
	evaluated int
	failed    bool
}

func (m *misuse) fail(problem string) {
	var shapes []tenon.Shape
	for _, x := range m.drawn {
		shapes = append(shapes, x.Shape())
	}
	args := slices.DeleteFunc(m.args, func(v reflect.Value) bool { return v.Type() == reflect.TypeFor[tenon.Tensor]() })
	m.t.Errorf("%s, with tensors from %v and the other arguments %v: %s", m.name, shapes, args, problem)
	m.failed = true
}

func (m *misuse) call() {
	defer func() {
		r := recover()
		if _, isError := r.(*tenon.Error); r != nil && (!isError || !strings.HasSuffix(m.name, "Size")) {
			m.fail(fmt.Sprintf("panic: %v\n%s", r, debug.Stack()))
		}
	}()
	m.drawn, m.args = nil, nil
	for in := range m.f.Type().Ins() {
		m.args = append(m.args, m.draw(in))
	}
	call := m.f.Call
	if m.f.Type().IsVariadic() {
		call = m.f.CallSlice
	}
	for _, result := range call(m.args) {
		switch result := result.Interface().(type) {
		case error:
			m.checkError(result)
		case tenon.Shape:
			m.checkError(result.Err())
		default:
			leaves, _ := tenon.Leaves(result)
			for _, leaf := range leaves {
				m.checkTensor(leaf.Tensor)
			}
		}
	}
}

// leakedCheck matches a failure of one of the graph's own assertions, which name no shape, or of a format.
var leakedCheck = regexp.MustCompile(`\.go:\d+: \w+: [a-z]+: |%!`)

func (m *misuse) checkError(err error) {
	if err == nil {
		return
	}
	if _, ok := errors.AsType[*tenon.Error](err); !ok || errors.Is(err, tenon.ErrBackend) || leakedCheck.MatchString(err.Error()) {
		m.fail("an internal error: " + err.Error())
	}
}

func isSmall(x tenon.Tensor) bool {
	count := 1
	for _, size := range x.Shape().Sizes() {
		count *= max(size, 1)
	}
	return count <= 4096
}

func (m *misuse) checkTensor(x tenon.Tensor) {
	if x.Err() != nil {
		m.checkError(x.Err())
		return
	}
	// A vast sum is valid and would take days, so that is only planned.
	if !isSmall(x) || slices.ContainsFunc(m.drawn, func(x tenon.Tensor) bool { return !isSmall(x) }) {
		_, err := tenon.Explain(x)
		m.checkError(err)
		return
	}
	data, err := tenon.Bytes(x)
	if m.checkError(err); err != nil {
		return
	}
	if len(data) != x.Shape().Bytes() {
		m.fail(fmt.Sprintf("%v has %d bytes", x.Shape(), len(data)))
	}
	m.evaluated++
	if m.rarely() {
		m.tensors = append(m.tensors, x)
	}
}
