package engine

import (
	"context"
	"time"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// checkCopies refuses a call that would pass the memory limit by copying the donated arguments that are shared.
func (p *cpuProgram) checkCopies(b *binding, limit int) error {
	bytes := p.bytes
	for _, reuse := range p.plan.Reused {
		i := p.plan.Buffers[reuse.Buffer].Index
		if buffer := b.held[i]; buffer.Shared(1 + b.args[i].Cell().DonatedHolds(buffer)) {
			bytes += len(buffer.Bytes)
			if err := memory.Check(bytes, limit); err != nil {
				return fault.Blame(err, b.args[i].Source)
			}
		}
	}
	return nil
}

// overwrite takes the donated arguments over, and runs the steps from the first that writes to one.
// Until then a failure leaves them as they were.
func (p *cpuProgram) overwrite(ctx context.Context, b *binding, o Options) error {
	if err := p.checkCopies(b, o.MemoryLimit); err != nil {
		return err
	}
	endDonations(b.args)
	for _, reuse := range p.plan.Reused {
		i := p.plan.Buffers[reuse.Buffer].Index
		owned, err := b.held[i].Own()
		if err != nil {
			return fault.Blame(err, b.args[i].Source)
		}
		b.held[i], b.buffers[reuse.Buffer] = owned, owned.Bytes
		if reuse.Output != plan.NoOutput {
			b.held[i], b.results[reuse.Output] = nil, owned
		}
	}
	if p.endsWithUpdates {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, done := withGrace(ctx)
	defer done()
	return p.execute(ctx, b, o, p.plan.FirstOverwrite, len(p.steps))
}

// donationGrace is how long a cancelled call may go on, since stopping it would lose what was donated.
const donationGrace = 100 * time.Millisecond

// withGrace returns a context that ends donationGrace after ctx, and for the same reason.
func withGrace(ctx context.Context) (_ context.Context, done func() bool) {
	if ctx.Done() == nil {
		return ctx, func() bool { return false }
	}
	late := &lateContext{Context: ctx, done: make(chan struct{})}
	return late, context.AfterFunc(ctx, func() {
		time.AfterFunc(donationGrace, func() { close(late.done) })
	})
}

type lateContext struct {
	context.Context
	done chan struct{}
}

func (c *lateContext) Done() <-chan struct{} { return c.done }

func (c *lateContext) Err() error {
	select {
	case <-c.done:
		return c.Context.Err()
	default:
		return nil
	}
}

func endDonations(args []*ir.Node) {
	for _, n := range args {
		n.Cell().EndDonation()
	}
}
