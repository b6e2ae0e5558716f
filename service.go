package tenon

import (
	"context"
	"time"

	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// WithThreads returns a context under which each call and evaluation uses at most n threads, or
// the [Threads] of its function if that is fewer. An n below 1 lifts an earlier WithThreads.
func WithThreads(ctx context.Context, n int) context.Context {
	if ctx == nil {
		return nil // for the call to report
	}
	return run.WithThreads(ctx, n)
}

// SetMemoryLimit bounds the memory of the whole process's tensors, packed weights, caches and calls in progress.
// Work that would pass it, even after a collection and after evicting the caches, is an [ErrMemory]. Blocks under
// 64 KiB and wrapped slices are not counted. The default, which a number below 1
// restores, is nine tenths of the memory of the machine or of the control group, whichever is less.
func SetMemoryLimit(bytes int) { memory.SetLimit(bytes) }

// Stats holds figures for a service to export. They cover the CPU back ends.
type Stats struct {
	Calls        int64         // runs of a compiled function or a lazy graph, since the process began
	CacheHits    int64         // those that reused the plan of an earlier one
	Compilations int64         // plans that were not in a cache, failed ones included
	CompileTime  time.Duration // spent on those: tracing, planning, generating code and packing weights

	BytesHeld   int // what counts towards [SetMemoryLimit] now, with garbage not yet collected
	MemoryLimit int // the bytes that SetMemoryLimit allows, or its default
}

// ReadStats returns the figures for the whole process.
func ReadStats() Stats {
	c := engine.ReadCounters()
	return Stats{
		Calls: c.Runs, CacheHits: c.Reruns, Compilations: c.Compilations, CompileTime: c.CompileTime,
		BytesHeld: memory.Held(), MemoryLimit: memory.Limit(),
	}
}
