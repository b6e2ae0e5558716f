package main

import (
	"slices"
	"testing"
)

// BenchmarkWorkloads runs Tenon's side alone, for profiling:
//
//	go test -C bench -run '^$' -bench 'Workloads/matmul' -cpuprofile cpu.prof
func BenchmarkWorkloads(b *testing.B) {
	for _, w := range slices.Concat(workloads, sweeps()["sweep-matmul"], sweeps()["sweep-conv"], sweeps()["sweep-networks"]) {
		b.Run(w.name, func(b *testing.B) {
			task, err := w.task(b.Context())
			if err != nil {
				b.Fatal(err)
			}
			inputs, constants := w.arrays()
			variants, err := loadTenon(task, inputs, constants)
			if err != nil {
				b.Fatal(err)
			}
			if variants == nil {
				b.Skip("Tenon has no program for it")
			}
			call := variants[tenonVariant].Call
			// The first call compiles.
			if err := call(); err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				if err := call(); err != nil {
					b.Fatal(err)
				}
			}
			if w.flops > 0 {
				b.ReportMetric(w.flops*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
			}
		})
	}
}
