package engine

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// The lazy plans that are kept. Even the smallest counts as leastPlanBytes.
const (
	lazyBytesKept  = 64 << 20
	leastPlanBytes = 64 << 10
)

var lazyPlans = lru.New[Program](lazyBytesKept)

// fewRoots is how many an evaluation lists on its stack.
const fewRoots = 4

// Eval gives each of roots its value.
func Eval(ctx context.Context, roots []*ir.Node, o Options) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	buffers := append(make([]*memory.Buffer, 0, fewRoots), make([]*memory.Buffer, len(roots))...)
	err := acquireBytes(ctx, roots, buffers, (*memory.Buffer).Load, o)
	memory.ReleaseAll(buffers)
	return err
}

// Values is Eval, and returns the values with a hold on each for the caller.
func Values(ctx context.Context, roots []*ir.Node, o Options) ([]*memory.Buffer, error) {
	buffers := make([]*memory.Buffer, len(roots))
	if err := acquireBytes(ctx, roots, buffers, (*memory.Buffer).Use, o); err != nil {
		memory.ReleaseAll(buffers)
		return nil, err
	}
	return buffers, nil
}

// Value is Values for one root.
func Value(ctx context.Context, root *ir.Node) (*memory.Buffer, error) {
	var buffers [1]*memory.Buffer
	if err := acquireBytes(ctx, []*ir.Node{root}, buffers[:], (*memory.Buffer).Use, Options{}); err != nil {
		memory.ReleaseAll(buffers[:])
		return nil, err
	}
	return buffers[0], nil
}

// acquire is Values into buffers, which the caller releases even after a failure.
func acquire(ctx context.Context, roots []*ir.Node, buffers []*memory.Buffer, o Options) (err error) {
	pending := make([]*ir.Node, 0, fewRoots)
	for i, n := range roots {
		if buffers[i], err = ready(n); err != nil {
			return err
		}
		if buffers[i] == nil && isLargeZeros(beneathReshapes(n)) && memory.Check(n.Bytes(), o.MemoryLimit) == nil {
			if buffers[i], err = memory.Zeros(n.Bytes()); err != nil {
				return err
			}
			share(n, buffers[i])
		}
		if buffers[i] == nil {
			pending = append(pending, beneathReshapes(n))
		}
	}
	if len(pending) == 0 {
		return nil
	}
	computed, err := appendEvaluated(ctx, make([]*memory.Buffer, 0, fewRoots), pending, true, o)
	if err != nil {
		return err
	}
	for i, n := range roots {
		if buffers[i] == nil {
			buffers[i], computed = computed[0], computed[1:]
			share(n, buffers[i])
		}
	}
	return nil
}

func isLargeZeros(n *ir.Node) bool {
	return n.Op == ir.Scalar && n.Bytes() >= memory.SparseSize && n.Value.Stored(n.DType) == [16]byte{}
}

func share(n *ir.Node, buffer *memory.Buffer) {
	buffer.Retain()
	n.Cell().Store(buffer)
}

// beneathReshapes returns the node whose bytes n has. Evaluating that one spares a copy.
func beneathReshapes(n *ir.Node) *ir.Node {
	for args := n.Args(); n.Op == ir.Reshape && len(args) > 0; args = n.Args() {
		if n.Place().Remote() && !slices.Equal(n.Dims, args[0].Dims) {
			break // a device's buffers have shapes
		}
		n = args[0]
	}
	return n
}

// ready returns n's value, with a hold, if that takes no computing.
func ready(n *ir.Node) (*memory.Buffer, error) {
	if n.Traced() {
		return nil, errTraced
	}
	source := beneathReshapes(n)
	buffer, _, err := source.Cell().Acquire()
	if buffer == nil && err == nil && source.Op == ir.Scalar && source.Count() == 1 {
		stored := source.Value.Stored(n.DType)
		if buffer, err = memory.New(n.Bytes()); err == nil {
			copy(buffer.Bytes, stored[:])
		}
	}
	if buffer != nil && source != n {
		share(n, buffer)
	}
	return buffer, err
}

var errTraced = fault.New(fault.ErrTraced,
	"the tensor depends on the input of a function that is being traced, so it has no values")

// evaluate computes roots. With keep it also notes what it computed on the way, and stores what it meets again.
func evaluate(ctx context.Context, roots []*ir.Node, keep bool, o Options) ([]*memory.Buffer, error) {
	return appendEvaluated(ctx, nil, roots, keep, o)
}

// appendEvaluated is evaluate in the storage of an empty list.
func appendEvaluated(
	ctx context.Context, values []*memory.Buffer, roots []*ir.Node, keep bool, o Options,
) ([]*memory.Buffer, error) {
	b := bindings.Get().(*binding)
	defer b.recycle()
	s := &b.snapshot
	defer s.Reset()
	if err := s.Recapture(roots); err != nil {
		return nil, err
	}
	if o.Device.Remote() || remotePlace(s).Remote() {
		return evaluateAcross(ctx, s, roots, keep, o)
	}
	if stops := checkpoints(s); keep && len(stops) > 0 {
		s.Close()
		s.Reset() // or it would keep every value on the way
		if err := evalInTurn(ctx, stops, o); err != nil {
			return nil, err
		}
		return evaluate(ctx, roots, keep, o)
	}
	defer s.Close()
	if keep {
		s.Outputs = append(s.Outputs, repeatedWork(s)...)
	}
	program, err := lazyProgram(ctx, s, o)
	if err != nil {
		return nil, ownSource(s, err)
	}
	if err := memory.Check(program.bytes, o.MemoryLimit); err != nil {
		return nil, ownSource(s, fault.Blame(err, program.largest))
	}
	if err := readInputs(ctx, s, keep); err != nil {
		return nil, err
	}
	b.inputs = appendLazyInputs(b.inputs, s)
	if err := program.run(ctx, b, o); err != nil {
		return nil, ownSource(s, err)
	}
	if keep {
		remember(s, b.results, len(roots))
	}
	return append(values, b.results[:len(roots)]...), nil
}

// remember notes what an evaluation computed, and stores the results that follow those of its roots.
func remember(s *ir.Snapshot, results []*memory.Buffer, roots int) {
	for i := range s.Entries {
		if len(s.Entries[i].Inputs) > 0 {
			s.Entries[i].Cell().MarkComputed()
		}
	}
	for i, position := range s.Outputs[roots:] {
		s.Entries[position].Cell().Store(results[roots+i])
	}
}

func lazyProgram(ctx context.Context, s *ir.Snapshot, o Options) (*cpuProgram, error) {
	s.Key = append(AppendSettings(s.AppendKey(s.Key[:0])), byte(o.Precision))
	s.Key = binary.AppendUvarint(s.Key, uint64(o.Threads))
	if program, ok := lazyPlans.Get(s.Key); ok {
		return program.(*cpuProgram), nil
	}
	ctx, done := Compiling(ctx)
	defer done()
	b := builder{firstConstant: math.MaxInt, shared: &Constants{}, options: o}
	program, err := b.build(ctx, lazyGraph(s))
	if err == nil {
		lazyPlans.Add(s.Key, program, max(program.Footprint(), leastPlanBytes))
	}
	return program, err
}

// lazyGraph copies a snapshot with its buffers and scalars as Params. The plan will
// serve other callers, so it names each node by its place in the snapshot alone.
func lazyGraph(s *ir.Snapshot) *ir.Graph {
	g, params := &ir.Graph{}, 0
	copies, sources := make([]*ir.Node, len(s.Entries)), make([]fault.Source, len(s.Entries))
	ordinal := len(s.Entries) - 1
	inBody := func(*fault.Source) *fault.Source {
		ordinal++
		return &fault.Source{Ordinal: ordinal}
	}
	for i := range s.Entries {
		entry := &s.Entries[i]
		sources[i].Ordinal = i
		add := func(n *ir.Node) {
			n.Source = &sources[i]
			copies[i] = g.Add(n)
		}
		switch {
		case entry.Buffer != nil:
			add(ir.NewParam(entry.DType, entry.Dims, params))
		case entry.Op == ir.Scalar:
			add(ir.NewParam(entry.DType, nil, params))
			if entry.Rank() > 0 {
				add(ir.NewBroadcast(copies[i], entry.Dims, nil))
			}
		default:
			add(ir.New(entry.Relabel(inBody), ir.Pick(copies, entry.Inputs)...))
		}
		if entry.IsArgument() {
			params++
		}
	}
	g.Outputs = ir.Pick(copies, s.Outputs)
	return g
}

func appendLazyInputs(inputs [][]byte, s *ir.Snapshot) [][]byte {
	for i := range s.Entries {
		if entry := &s.Entries[i]; entry.IsArgument() {
			inputs = append(inputs, s.BytesOf(entry))
		}
	}
	return inputs
}

// ownSource gives a shared plan's fault the line of this caller.
func ownSource(s *ir.Snapshot, err error) error {
	if f, ok := errors.AsType[*fault.Fault](err); ok && f.Source != nil {
		return &fault.Fault{Kind: f.Kind, Message: f.Message, Source: sourceAt(s, f.Source.Ordinal)}
	}
	return err
}

// sourceAt returns the source that an ordinal of a shared plan stands for.
func sourceAt(s *ir.Snapshot, ordinal int) *fault.Source {
	if ordinal < len(s.Entries) {
		return s.Entries[ordinal].Source
	}
	return allSources(s)[ordinal]
}

// allSources returns the source for each ordinal: the snapshot's own entries, and then the nodes of their bodies.
func allSources(s *ir.Snapshot) (sources []*fault.Source) {
	for _, entry := range s.Entries {
		sources = append(sources, entry.Source)
	}
	for _, entry := range s.Entries {
		entry.Relabel(func(source *fault.Source) *fault.Source {
			sources = append(sources, cmp.Or(source, entry.Source))
			return source
		})
	}
	return sources
}
