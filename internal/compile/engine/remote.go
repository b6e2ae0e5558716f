package engine

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/compile/stablehlo"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// remoteProgram is a graph that a device's own compiler has prepared.
type remoteProgram struct {
	footprint
	place      device.ID
	executable device.Executable
	inputs     []stablehlo.Input // the arguments, and then the constants
	results    []device.Layout   // with the place that each is to be left in
	checked    bool              // a status follows the results
	checks     []stablehlo.Check
	loops      bool // so a run may never end

	mu        sync.Mutex
	constants []*memory.Buffer // each is replaced by its copy on the device when it is first needed
	sources   []*memory.Buffer // of those copies: a later trace finds a folded one only while it lives
}

func buildRemote(ctx context.Context, m *stablehlo.Module, results []device.Layout) (*remoteProgram, error) {
	m.Checked = stablehlo.MayFail(m.Graph)
	d := m.Place.Device()
	executable, err := abandonable(ctx, func() (device.Executable, error) {
		return d.Driver.Compile(m, d.Units)
	})
	if err != nil {
		return nil, err
	}
	remote := &remoteProgram{place: m.Place, executable: executable, inputs: m.Inputs, results: results}
	remote.checked, remote.checks = m.Checked, m.Checks
	remote.loops = hasLoop(m.Graph)
	remote.nodes = len(m.Graph.Nodes)
	return remote, nil
}

func hasLoop(g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		inBody := slices.ContainsFunc(n.Bodies, func(f *ir.Func) bool { return hasLoop(&f.Graph) })
		return n.Op == ir.While || n.Op == ir.Scan || inBody
	})
}

// abandonable returns when ctx ends, and leaves f, which nothing can stop, to finish by itself.
func abandonable[T any](ctx context.Context, f func() (T, error)) (zero T, _ error) {
	if ctx.Done() == nil {
		return f()
	}
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = f()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

func (r *remoteProgram) Summary() Summary { return Summary{Backend: r.place.String()} }

var errMeasuredOnDevice = fault.New(fault.ErrBackend,
	"a device's kernels are its own compiler's, and cannot be timed one by one")

func (*remoteProgram) Measure(context.Context, []*ir.Node, Options) (Summary, error) {
	return Summary{}, errMeasuredOnDevice
}

func (r *remoteProgram) Call(ctx context.Context, args, results []*ir.Node, o Options) ([]*ir.Node, error) {
	o.Device = device.Anywhere
	constants, err := r.placedConstants()
	if err != nil {
		return results, err
	}
	inputs, err := Values(ctx, args, o)
	if err != nil {
		return results, err
	}
	for _, constant := range constants {
		constant.Retain()
	}
	buffers, err := r.run(ctx, append(inputs, constants...), args)
	for i, buffer := range buffers {
		results = append(results, ir.NewPlacedData(r.results[i].DType, r.results[i].Dims, buffer))
	}
	return results, err
}

// placed has the copies of captured tensors, each for as long as some program uses it. All functions share
// them, or a table that is both a model's embeddings and its head would be on the device twice.
var placed lru.Weak[placedConstant, memory.Buffer]

// placedConstants copies each captured tensor to the device, unless it is there already.
func (r *remoteProgram) placedConstants() ([]*memory.Buffer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, constant := range r.constants {
		if constant.Remote != nil {
			continue
		}
		layout := r.inputs[len(r.inputs)-len(r.constants)+i].Layout
		key := placedConstant{constant.ID(), r.place, string(ir.AppendInts([]byte{byte(layout.DType)}, layout.Dims))}
		copied := placed.Get(key)
		if copied == nil {
			var err error
			if copied, err = moved(constant, layout); err != nil {
				return nil, err
			}
			placed.Add(key, copied)
		}
		r.sources = append(r.sources, constant)
		r.constants[i] = copied
	}
	return r.constants, nil
}

// placedConstant names a constant's copy. Tensors of different shapes may share a buffer only on the CPU.
type placedConstant struct {
	buffer uint64
	place  device.ID
	shape  string
}

// run takes over the caller's holds on inputs, which may lie anywhere, and ends the donations among args.
func (r *remoteProgram) run(ctx context.Context, inputs []*memory.Buffer, args []*ir.Node) ([]*memory.Buffer, error) {
	err := ctx.Err()
	for i := 0; i < len(inputs) && err == nil; i++ {
		inputs[i], err = exchanged(inputs[i], r.inputs[i].Layout)
	}
	if err != nil {
		memory.ReleaseAll(inputs)
		return nil, err
	}
	if slices.ContainsFunc(args, (*ir.Node).IsDonation) {
		endDonations(args)
		if !r.loops {
			return r.execute(inputs)
		}
		var done func() bool
		ctx, done = withGrace(ctx)
		defer done()
	}
	return abandonable(ctx, func() ([]*memory.Buffer, error) { return r.execute(inputs) })
}

func (r *remoteProgram) execute(inputs []*memory.Buffer) ([]*memory.Buffer, error) {
	shards := make([][]device.Shard, len(r.place.Device().Units))
	var kept []int
	defer memory.ReleaseAll(inputs)
	for i, input := range inputs {
		for unit, shard := range input.Remote.Shards {
			shards[unit] = append(shards[unit], shard)
		}
		if r.inputs[i].Donated && input.Seize() {
			defer input.Remote.Free()
			defer runtime.KeepAlive(input)
			inputs[i] = nil
		} else {
			kept = append(kept, i)
		}
	}
	count := len(r.results)
	if r.checked {
		count++
	}
	shards, err := r.executable.Run(shards, count, kept)
	if err != nil {
		return nil, err
	}
	if r.checked {
		err = r.failure(shards)
	}
	results := make([]*memory.Buffer, len(r.results))
	for i, layout := range r.results {
		array := &device.Array{Layout: layout}
		array.Place = r.place
		for _, ofUnit := range shards {
			array.Shards = append(array.Shards, ofUnit[i])
		}
		results[i] = memory.OnDevice(array)
		if err == nil {
			results[i], err = exchanged(results[i], layout)
		}
	}
	if err != nil {
		memory.ReleaseAll(results)
		return nil, err
	}
	return results, nil
}

// failure frees the status that ends each unit's results, and returns the error that it stands for, if any.
func (r *remoteProgram) failure(shards [][]device.Shard) error {
	for _, ofUnit := range shards {
		defer ofUnit[len(r.results)].Free()
	}
	status := make([]int64, ir.Product(stablehlo.Status.Dims))
	err := shards[0][len(r.results)].Download(stablehlo.Status.DType, stablehlo.Status.Dims, memory.BytesOf(status))
	if err != nil || status[0] == 0 {
		return err
	}
	return r.checks[status[0]-1].Fault(status[1])
}
