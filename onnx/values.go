package onnx

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/ops"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// Strings is a tensor of strings.
type Strings struct {
	Data  []string // in row-major order
	Sizes []int
}

// RunValues is [Model.Run] for a model whose inputs or outputs are not all tensors of numbers.
// [Port.Type] says what each one is.
//
//	tensor(string)         Strings; an input may also be a []string, or a [][]string of rows
//	seq(tensor(float))     []tenon.Tensor, and []Strings for strings
//	map(string,float)      map[string]float32; keys are string or int64, and values also float64, int64 or string
//	seq(map(int64,float))  []map[int64]float32 or []map[string]float32
//	optional(...)          the value, or nil; an input may be left out
//
// A []string takes the declared sizes of its input, so it can be a column or a row of a table.
func (m *Model) RunValues(ctx context.Context, inputs map[string]any) (map[string]any, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	results, err := call(m, inputs, func(in []ops.Input) ([]any, error) { return m.program.RunValues(ctx, in) })
	if err != nil {
		return nil, err
	}
	outputs := make(map[string]any, len(results))
	for i, result := range results {
		port := m.outputs[i]
		if t, ok := result.(tenon.Tensor); ok && m.named {
			result = port.named(t)
		}
		outputs[port.Name], err = goValue(result, port.declared)
		if err != nil {
			return nil, fmt.Errorf("onnx: output %q: %w", port.Name, err)
		}
	}
	return outputs, nil
}

// acceptValue checks what a caller gave against the declaration, of which containers is what remains.
func (p *port) acceptValue(given any, containers []wire.Container) (any, error) {
	var accepted any
	var err error
	switch {
	case len(containers) == 0 && p.declared.Type == wire.StringType:
		accepted, err = p.acceptStrings(given)
	case len(containers) == 0:
		if t, ok := given.(tenon.Tensor); ok {
			return p.accept(t)
		}
	case containers[0].Kind == wire.Optional:
		return p.acceptValue(given, containers[1:])
	case containers[0].Kind == wire.Sequence:
		accepted, err = p.acceptSequence(given, containers[1:])
	case containers[0].Key == wire.StringType:
		accepted, err = acceptMap[string](p, given)
	default:
		accepted, err = acceptMap[int64](p, given)
	}
	if accepted == nil && err == nil {
		err = fmt.Errorf("%w: got a %T, expected %s", tenon.ErrDType, given, p.expected())
		if _, isTensor := given.(tenon.Tensor); isTensor {
			err = fmt.Errorf("%w, which RunValues takes", err)
		}
	}
	return accepted, err
}

// acceptStrings, like those below it, returns nil for a Go type that it does not take.
func (p *port) acceptStrings(given any) (any, error) {
	var s Strings
	switch given := given.(type) {
	case Strings:
		s = given
	case []string:
		s = Strings{given, p.sizesFor(len(given))}
	case [][]string:
		s = Strings{slices.Concat(given...), p.sizesFor(0)}
		for i, row := range given {
			if len(row) != len(given[0]) {
				return nil, fmt.Errorf("%w: row %d has %d strings, not %d", tenon.ErrShape, i, len(row), len(given[0]))
			}
			s.Sizes = []int{len(given), len(row)}
		}
	default:
		return nil, nil
	}
	if s.Sizes == nil && (len(s.Data) != 1 || len(p.Sizes) > 0) {
		s.Sizes = p.sizesFor(len(s.Data))
	}
	if shape := tenon.NewShape(tenon.U8, s.Sizes...); shape.Err() != nil || shape.Count() != len(s.Data) {
		return nil, fmt.Errorf("%w: got %d strings for the sizes %v, expected %s",
			tenon.ErrShape, len(s.Data), s.Sizes, p.expected())
	}
	isFree := func(declared, size int) bool { return declared == tenon.Auto || declared == size }
	if p.Sizes != nil && !slices.EqualFunc(p.Sizes, s.Sizes, isFree) {
		return nil, fmt.Errorf("%w: got strings of sizes %v, expected %s", tenon.ErrShape, s.Sizes, p.expected())
	}
	return ops.Strings(s), nil
}

// sizesFor gives so many elements the declared sizes. The first free axis takes them, and any other has size 1.
func (p *port) sizesFor(count int) []int {
	if p.Sizes == nil {
		return []int{count}
	}
	sizes, fixed := slices.Clone(p.Sizes), 1
	for i, size := range sizes {
		if size == tenon.Auto {
			sizes[i] = 1
		}
		fixed *= sizes[i]
	}
	if free := slices.Index(p.Sizes, tenon.Auto); free >= 0 {
		sizes[free] = count / max(fixed, 1)
	}
	return sizes
}

func (p *port) acceptSequence(given any, containers []wire.Container) (any, error) {
	var items []any
	switch given := given.(type) {
	case []tenon.Tensor:
		items = boxed(given)
	case []Strings:
		items = boxed(given)
	case []map[string]float32:
		items = boxed(given)
	case []map[int64]float32:
		items = boxed(given)
	default:
		return nil, nil
	}
	// A sequence's declared sizes are hints, as in ONNX Runtime: its items may differ from each other.
	item := *p
	item.Sizes, item.Names = nil, nil
	for i := range items {
		var err error
		items[i], err = item.acceptValue(items[i], containers)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return items, nil
}

func boxed[T any](list []T) []any {
	items := make([]any, len(list))
	for i, item := range list {
		items[i] = item
	}
	return items
}

func acceptMap[K string | int64](p *port, given any) (any, error) {
	var m ops.Map
	switch given := given.(type) {
	case map[K]float32:
		m = entriesOf(given)
	case map[K]float64:
		m = entriesOf(given)
	case map[K]int64:
		m = entriesOf(given)
	case map[K]string:
		m = entriesOf(given)
	default:
		return nil, nil
	}
	values, areNumbers := m.Values.(tenon.Tensor)
	if areNumbers == (p.declared.Type == wire.StringType) || areNumbers && values.DType() != p.DType {
		return nil, nil
	}
	return m, nil
}

func entriesOf[K cmp.Ordered, V any](m map[K]V) ops.Map {
	keys, values := slices.Sorted(maps.Keys(m)), make([]V, len(m))
	for i, key := range keys {
		values[i] = m[key]
	}
	return ops.Map{Keys: vectorOf(keys), Values: vectorOf(values)}
}

func vectorOf(list any) any {
	switch list := list.(type) {
	case []float32:
		return tenon.Wrap(list)
	case []float64:
		return tenon.Wrap(list)
	case []int64:
		return tenon.Wrap(list)
	}
	texts := list.([]string)
	return ops.Strings{Data: texts, Sizes: []int{len(texts)}}
}

// goValue gives a program's output the type that RunValues promises.
func goValue(result any, declared wire.ValueInfo) (any, error) {
	switch result := result.(type) {
	case ops.Strings:
		return Strings(result), nil
	case ops.Rows:
		values, err := tenon.Data[float32](result.Values)
		if keys, ok := result.Keys.([]string); ok {
			return zippedRows(keys, values), err
		}
		return zippedRows(result.Keys.([]int64), values), err
	case ops.Map:
		if keys, ok := result.Keys.(ops.Strings); ok {
			return goMap(keys.Data, result.Values)
		}
		keys, err := tenon.Data[int64](result.Keys.(tenon.Tensor))
		if err != nil {
			return nil, err
		}
		return goMap(keys, result.Values)
	case []any:
		return goSequence(result, declared)
	}
	return result, nil
}

func zipped[K comparable, V any](keys []K, values []V) map[K]V {
	m := make(map[K]V, len(keys))
	for i, value := range values {
		m[keys[i]] = value
	}
	return m
}

func zippedRows[K comparable](keys []K, values []float32) []map[K]float32 {
	rows := make([]map[K]float32, 0, len(values)/len(keys))
	for row := range slices.Chunk(values, len(keys)) {
		rows = append(rows, zipped(keys, row))
	}
	return rows
}

func goMap[K comparable](keys []K, values any) (any, error) {
	t, areNumbers := values.(tenon.Tensor)
	switch {
	case !areNumbers:
		return zipped(keys, values.(ops.Strings).Data), nil
	case t.DType() == tenon.F32:
		numbers, err := tenon.Data[float32](t)
		return zipped(keys, numbers), err
	case t.DType() == tenon.F64:
		numbers, err := tenon.Data[float64](t)
		return zipped(keys, numbers), err
	}
	numbers, err := tenon.Data[int64](t)
	return zipped(keys, numbers), err
}

// goSequence goes by the first item, or by the declaration if there is none.
func goSequence(items []any, declared wire.ValueInfo) (any, error) {
	var first any = tenon.Tensor{}
	isMap := func(c wire.Container) bool { return c.Kind == wire.Map }
	switch at := slices.IndexFunc(declared.Containers, isMap); {
	case at >= 0 && declared.Containers[at].Key == wire.StringType:
		first = map[string]float32{}
	case at >= 0:
		first = map[int64]float32{}
	case declared.Type == wire.StringType:
		first = Strings{}
	}
	for i := range slices.Backward(items) {
		var err error
		items[i], err = goValue(items[i], declared)
		if err != nil {
			return nil, err
		}
		first = items[i]
	}
	switch first.(type) {
	case Strings:
		return unboxed[Strings](items)
	case map[string]float32:
		return unboxed[map[string]float32](items)
	case map[int64]float32:
		return unboxed[map[int64]float32](items)
	}
	return unboxed[tenon.Tensor](items)
}

func unboxed[T any](items []any) ([]T, error) {
	list := make([]T, len(items))
	for i, item := range items {
		var ok bool
		list[i], ok = item.(T)
		if !ok {
			return nil, fmt.Errorf("%w: item %d of the sequence is a %T, not a %T", tenon.ErrDType, i, item, list[i])
		}
	}
	return list, nil
}
