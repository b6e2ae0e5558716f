package plan

import "slices"

// Reuse is an Input buffer that the plan takes for its own, and the output that it ends up as.
type Reuse struct{ Buffer, Output int }

// NoOutput is the output of a buffer that holds none.
const NoOutput = -1

// EndsWithUpdates reports whether the steps from FirstOverwrite on mostly update the reused
// inputs, with no loop among them, as an optimiser's do. Such a call is better finished than stopped.
func (p *Plan) EndsWithUpdates() bool {
	reused := make([]bool, len(p.Buffers))
	for _, reuse := range p.Reused {
		reused[reuse.Buffer] = true
	}
	tail, updates := p.Steps[p.FirstOverwrite:], 0
	for i := range tail {
		if tail[i].Node.Op.IsControl() {
			return false
		}
		if slices.ContainsFunc(tail[i].written(), func(b int) bool { return reused[b] }) {
			updates++
		}
	}
	return 2*updates > len(tail)
}

// reuser lets steps write their results where their operands are. It orders the steps so
// that a value's other readers come first, and writable inputs are overwritten last of all.
type reuser struct {
	*Plan
	*schedule
	sources [][]takeover // by step: the memory that its results could have
	copies  []bool       // by step: it then has nothing left to do
	writes  []int        // by buffer: how many steps write it
	homes   []home       // by buffer
	held    []int        // steps that wait until their turn cannot be put off
	ordered []Step
}

// home is the memory of the buffers that have been joined so far.
type home struct {
	buffer int // the one that stands for them; the fields below are valid in its own entry
	users  int // uses by steps that have no place yet
	output int
	joined bool
}

// reuseMemory drops the copies that nothing needs, such as the one that a scatter
// then updates, and has outputs replace the writable inputs that they are computed from.
func (p *Plan) reuseMemory() {
	p.FirstOverwrite = len(p.Steps)
	r := reuser{Plan: p}
	if !r.findSources() {
		return
	}
	r.survey()
	for {
		if step, ok := r.next(); ok {
			r.offer(step)
		} else if len(r.held) > 0 {
			r.release()
		} else {
			break
		}
	}
	p.Steps, p.FirstOverwrite = r.ordered, min(p.FirstOverwrite, len(r.ordered))
	r.rename()
}

// findSources reports whether any step has one.
func (r *reuser) findSources() bool {
	writable := slices.ContainsFunc(r.Buffers, func(b Buffer) bool { return b.Node.Writable() })
	for i := range r.Steps {
		var sources []takeover
		copied, copies := r.copiedBy(&r.Steps[i])
		if copies {
			sources = []takeover{copied}
		} else if writable {
			sources = r.replaceableBy(&r.Steps[i])
		}
		if sources == nil {
			continue
		}
		if r.sources == nil {
			r.sources = make([][]takeover, len(r.Steps))
			r.copies = make([]bool, len(r.Steps))
		}
		r.sources[i], r.copies[i] = sources, copies
	}
	return r.sources != nil
}

func (r *reuser) survey() {
	r.schedule = newSchedule(r.Plan)
	r.writes = make([]int, len(r.Buffers))
	r.homes = make([]home, len(r.Buffers))
	for i, b := range r.Buffers {
		r.homes[i] = home{buffer: i, output: NoOutput}
		if b.Role == Output {
			r.homes[i].output = b.Index
		}
	}
	for i := range r.Steps {
		for _, b := range r.touched[i] {
			r.homes[b].users++
		}
		for _, b := range r.written[i] {
			r.writes[b]++
			if r.writes[b] > 1 {
				r.sources[i] = nil // the buffer already holds something
			}
		}
	}
}

func (r *reuser) homeOf(buffer int) *home {
	h := &r.homes[buffer]
	if h.buffer != buffer {
		h = r.homeOf(h.buffer)
		r.homes[buffer].buffer = h.buffer
	}
	return h
}

// changes reports whether a step, or one after it, would change the values in the memory that it took.
func (r *reuser) changes(step int) bool { return !r.copies[step] || r.writes[r.written[step][0]] > 1 }

// freeSources returns the memory that a step's results may have now, and whether waiting would bring no more.
func (r *reuser) freeSources(step int) (free []takeover, complete bool) {
	open := func(t takeover) bool {
		return !slices.ContainsFunc(free, func(taken takeover) bool {
			return taken.result == t.result || r.homeOf(taken.source) == r.homeOf(t.source)
		})
	}
	for _, t := range r.sources[step] {
		h := r.homeOf(t.source)
		if open(t) && r.mayHold(h, t.result) && (h.users == 1 || !r.changes(step)) {
			free = append(free, t)
		}
	}
	return free, !slices.ContainsFunc(r.sources[step], open)
}

// mayHold reports whether a home that no step needs any more could be a result's.
func (r *reuser) mayHold(h *home, result int) bool {
	heir, output := r.Buffers[h.buffer].Node.Heir(), r.homeOf(result).output
	return h.output == NoOutput && (heir < 0 || output == NoOutput || output == heir)
}

func (r *reuser) isInput(h *home) bool { return r.Buffers[h.buffer].Role == Input }

func (r *reuser) takesInput(t takeover) bool { return r.isInput(r.homeOf(t.source)) }

func (r *reuser) offer(step int) {
	free, complete := r.freeSources(step)
	if r.changes(step) && (!complete || slices.ContainsFunc(free, r.takesInput)) {
		r.held = append(r.held, step)
	} else {
		r.place(step)
	}
}

// release places the first held step that can now work in place. If each
// waits for readers that come after another, the first gets memory of its own.
func (r *reuser) release() {
	at := max(slices.IndexFunc(r.held, func(step int) bool {
		_, complete := r.freeSources(step)
		return complete
	}), 0)
	step := r.held[at]
	r.held = slices.Delete(r.held, at, at+1)
	r.place(step)
}

// place makes step the next, with its results in the sources that are free.
func (r *reuser) place(step int) {
	free, _ := r.freeSources(step)
	for _, b := range r.touched[step] {
		r.homeOf(b).users--
	}
	for _, t := range free {
		if r.takesInput(t) && r.changes(step) {
			r.FirstOverwrite = min(r.FirstOverwrite, len(r.ordered))
		}
		r.join(r.homeOf(t.source), r.homeOf(t.result))
	}
	if free == nil || !r.copies[step] {
		r.ordered = append(r.ordered, r.Steps[step])
	}
	r.finish(step)
}

// join keeps the buffer whose memory comes from outside the arena, if there is one.
func (r *reuser) join(source, result *home) {
	both := home{buffer: result.buffer, users: source.users + result.users, output: result.output, joined: true}
	if r.isInput(source) {
		both.buffer = source.buffer
	}
	*source, *result = both, both
}

// rename points every access at its home, and leaves the other buffers empty.
func (r *reuser) rename() {
	for i := range r.Steps {
		for _, a := range r.Steps[i].accesses() {
			if a.Buffer != NoBuffer {
				a.Buffer = r.homeOf(a.Buffer).buffer
			}
		}
	}
	for i := range r.Buffers {
		if h := r.homeOf(i); h.buffer != i {
			r.Buffers[i] = Buffer{Role: Temp, Node: r.Buffers[i].Node}
		} else if h.joined && r.isInput(h) {
			r.Reused = append(r.Reused, Reuse{i, h.output})
		}
	}
}
