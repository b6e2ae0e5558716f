package lm

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/bucket"
)

// A runner takes batches through the network, one at a time.
type runner struct {
	layout *layout
	step   *tenon.Func[stepInput, stepOutput]
	last   *tenon.Func[lastInput, []tenon.Tensor]

	// offCPU is set by the first step that runs on another device, since only a trace shows where the weights are.
	offCPU bool

	storage       storage
	sizes, wanted sizes

	// These describe the packed step.
	in        stepInput
	answers   int
	allStates bool
	numbers   []int32 // behind the tensors of in
}

func newRunner(network Network, l *layout, opts []tenon.Option) *runner {
	return &runner{
		layout:  l,
		step:    tenon.Compile(func(in stepInput) stepOutput { return in.through(network, l) }, opts...),
		last:    tenon.Compile(func(in lastInput) []tenon.Tensor { return in.through(network) }, opts...),
		storage: newStorage(l),
	}
}

// padded reports whether steps run on a device that compiles for each shape.
// A step then has some tokens of one sequence, or one token of each of several.
func (r *runner) padded() bool { return r.offCPU || r.step.Device() != tenon.DefaultDevice() }

const (
	// A step for several sequences has room for so many, or else for mostSequences.
	fewSequences = 8
	// A table of pages has room for leastPages, times a power of pagesGrowth. Attention visits them all.
	leastPages, pagesGrowth = 32, 4
)

// paddedSizes are the only numbers of tokens in a step for one sequence.
var paddedSizes = []int{1, 16, 64, longestStep}

// paddedSize returns the largest size that the tokens left fill by more than half.
// A few tokens are padded further, since reading the weights then takes most of the time.
func paddedSize(left int) int {
	for i, size := range slices.Backward(paddedSizes) {
		if 2*left > size || i == 1 && left > 2 {
			return size
		}
	}
	return 1
}

// zeros returns room for an argument, until the next step is packed.
func (r *runner) zeros(count int) []int32 {
	r.numbers = append(r.numbers, make([]int32, count)...)
	return r.numbers[len(r.numbers)-count:]
}

// membersFor returns for how many sequences a step has room.
func (r *runner) membersFor(sequences int) int {
	switch {
	case sequences == 1:
		return 1
	case r.padded() && sequences <= fewSequences:
		return fewSequences
	}
	return mostSequences
}

// pack copies what a step needs to know of a batch.
func (r *runner) pack(batch []piece, c *cache) {
	r.numbers, r.answers, r.allStates = r.numbers[:0], 0, batch[0].request.allStates
	if r.padded() {
		r.numbers = nil // a device may still be reading the last step's
	}
	members, tokens := r.membersFor(len(batch)), 0
	oneEach := r.padded() && members > 1
	lengths, lastRows := r.zeros(members), r.zeros(members)
	for i, p := range batch {
		tokens += p.count
		lengths[i], lastRows[i] = int32(p.count), int32(tokens-1)
		if p.answers {
			r.answers++
		}
	}
	for i := len(batch); i < members; i++ {
		lastRows[i] = lastRows[0]
	}
	if oneEach {
		tokens, r.answers = members, members // the scheduler releases the logits that nobody asked for
	} else if r.padded() {
		tokens = paddedSize(tokens)
	}
	byToken := func(value func(h *holding, position int) int32) tenon.Tensor {
		values, at := r.zeros(tokens), 0
		for _, p := range batch {
			for i := range p.count {
				values[at+i] = value(&p.request.holding, p.request.cached+i)
			}
			at += p.count
		}
		return tenon.Wrap(values)
	}
	r.in = stepInput{
		Members: members, OneEach: oneEach,
		Lengths: tenon.Wrap(lengths), LastRows: tenon.Wrap(lastRows), Tables: r.in.Tables[:0],
		IDs:       byToken(func(h *holding, position int) int32 { return h.ids[position] }),
		Positions: byToken(func(_ *holding, position int) int32 { return int32(position) }),
	}
	if r.layout.longAfter > 0 {
		r.in.Long = byToken(func(h *holding, _ int) int32 { return int32(h.long) })
	}
	r.wanted.pages = r.wanted.pages[:0]
	for i, p := range c.pages {
		table := r.pageTable(batch, members, i, p.size-1)
		table.Targets = byToken(func(h *holding, position int) int32 { return h.tables[i][position/pageTokens] })
		r.in.Tables, r.wanted.pages = append(r.in.Tables, table), append(r.wanted.pages, p.size)
	}
	if c.states != nil {
		r.wanted.slots = c.states.size
		r.in.Routes = stateRoutes{
			Offsets: byToken(func(h *holding, position int) int32 { return int32(position - h.cached) }),
			From:    byToken(func(h *holding, _ int) int32 { return h.state }),
			To:      byToken(func(h *holding, _ int) int32 { return h.next }),
		}
	}
}

func (r *runner) pageTable(batch []piece, members, pool, poolPages int) pageTable {
	window := r.layout.windows[pool]
	width := min(r.layout.mostPages(window), poolPages)
	if r.padded() {
		used := 0
		for _, p := range batch {
			used = max(used, pagesFor(p.request.cached+p.count)-firstPage(window, p.request.cached))
		}
		width = min(width, bucket.Size(used, leastPages, pagesGrowth))
	}
	pages, starts := r.zeros(members*width), r.zeros(members)
	for i, p := range batch {
		h := &p.request.holding
		first := firstPage(window, h.cached)
		copy(pages[i*width:][:width], h.tables[pool][first:])
		starts[i] = int32(h.cached - first*pageTokens)
	}
	return pageTable{Pages: tenon.Wrap(pages, members, width), Starts: tenon.Wrap(starts)}
}

// An outcome has a result for each piece that answers its request, or else says how the step failed.
type outcome struct {
	results     []tenon.Tensor
	err         error
	panicked    any
	lostStorage bool
}

// run takes the packed step through the network.
func (r *runner) run(ctx context.Context) (out outcome) {
	defer func() {
		out.panicked = recover()
		if out.lostStorage || (out.err != nil || out.panicked != nil) && r.storage.ended() {
			tenon.Release(r.storage)
			r.storage, r.sizes, out.lostStorage = newStorage(r.layout), sizes{}, true
		}
	}()
	if r.sizes.slots != r.wanted.slots || !slices.Equal(r.sizes.pages, r.wanted.pages) {
		if err := r.storage.grow(ctx, r.layout, r.wanted, r.step.Device()); err != nil {
			return outcome{err: err, lostStorage: true}
		}
		r.sizes = sizes{slices.Clone(r.wanted.pages), r.wanted.slots}
	}
	r.in.Storage = tenon.Donate(r.storage)
	step, err := r.step.Call(ctx, r.in)
	if err != nil {
		return outcome{err: err}
	}
	r.storage, r.offCPU = step.Storage, step.States.Device() != tenon.DefaultDevice()
	if r.allStates && r.answers > 0 {
		return outcome{results: []tenon.Tensor{step.States}}
	}
	if r.answers > 0 {
		out.results, out.err = r.last.Call(ctx, lastInput{step.Last, r.answers})
	}
	tenon.Release(step.States, step.Last)
	return out
}
