//go:build (linux || darwin) && (amd64 || arm64)

package mpi

import (
	"context"
	"runtime"
	"slices"
	"time"
	"unsafe"
)

// openMPI is the link of a job. It makes every call from one thread, as MPI asks.
type openMPI struct {
	library *library
	ranks   int
	calls   chan func()
	pinned  runtime.Pinner // what an unfinished meeting may still write to
}

// theLink lives as long as the process, and with it whatever was left pinned.
var theLink openMPI

func join(name string) (*World, error) {
	if err := declineHandlers(); err != nil {
		return nil, err
	}
	restoreHandlers, err := saveHandlers()
	if err != nil {
		return nil, err
	}
	defer restoreHandlers()
	l, err := load(name)
	if err != nil {
		return nil, err
	}
	m := &theLink
	m.library, m.calls = l, make(chan func())
	go func() {
		runtime.LockOSThread()
		for call := range m.calls {
			call()
		}
	}()
	var provided, rank, size int32
	for _, step := range []func() int32{
		func() int32 { return l.initThread(0, 0, threadFunneled, &provided) },
		func() int32 { return l.setErrhandler(l.world, l.errorsReturn) },
		func() int32 { return l.rank(l.world, &rank) },
		func() int32 { return l.size(l.world, &size) },
	} {
		if err := m.call(step); err != nil {
			return nil, err
		}
	}
	m.ranks = int(size)
	return &World{rank: int(rank), size: m.ranks, link: m}, nil
}

func (m *openMPI) call(f func() int32) error {
	result := make(chan error)
	m.calls <- func() { result <- m.library.errorOf(f()) }
	return <-result
}

// Ranks in step meet within eagerWait. After it, a rank stops taking a processor from those it waits for.
const (
	eagerWait = time.Millisecond
	nap       = 50 * time.Microsecond
)

func (m *openMPI) meet(ctx context.Context, own []byte) ([][]byte, error) {
	l, all, count := m.library, make([]byte, m.ranks*len(own)), int32(len(own))
	m.pinned.Pin(&own[0])
	m.pinned.Pin(&all[0])
	var request handle
	var done int32
	err := m.call(func() int32 {
		from, to := unsafe.Pointer(&own[0]), unsafe.Pointer(&all[0])
		code := l.iallgather(from, count, l.bytes, to, count, l.bytes, l.world, &request)
		for start := time.Now(); code == 0 && done == 0; code = l.test(&request, &done, 0) {
			if time.Since(start) > eagerWait {
				if ctx.Err() != nil {
					break
				}
				time.Sleep(nap)
			}
		}
		return code
	})
	if err == nil && done == 0 {
		err = ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	m.pinned.Unpin()
	return slices.Collect(slices.Chunk(all, len(own))), nil
}

// largestPiece keeps a count within the 32 bits that MPI gives it.
const largestPiece = 16 << 20

func (m *openMPI) inPieces(data []byte, send func(piece unsafe.Pointer, bytes int32) int32) error {
	for piece := range slices.Chunk(data, largestPiece) {
		if err := m.call(func() int32 { return send(unsafe.Pointer(&piece[0]), int32(len(piece))) }); err != nil {
			return err
		}
	}
	return nil
}

func (m *openMPI) gather(own []byte) ([][]byte, error) {
	l, all, pieces := m.library, make([][]byte, m.ranks), make([]byte, m.ranks*min(len(own), largestPiece))
	for rank := range all {
		all[rank] = make([]byte, 0, len(own))
	}
	err := m.inPieces(own, func(piece unsafe.Pointer, bytes int32) int32 {
		code := l.allgather(piece, bytes, l.bytes, unsafe.Pointer(&pieces[0]), bytes, l.bytes, l.world)
		for rank := range all {
			all[rank] = append(all[rank], pieces[rank*int(bytes):][:bytes]...)
		}
		return code
	})
	return all, err
}

func (m *openMPI) broadcast(data []byte, root int) error {
	l := m.library
	return m.inPieces(data, func(piece unsafe.Pointer, bytes int32) int32 {
		return l.bcast(piece, bytes, l.bytes, int32(root), l.world)
	})
}

func (m *openMPI) sum(data []byte, of number) error {
	l, width := m.library, [numbers]int32{float32s: 4, float64s: 8, int64s: 8}[of]
	return m.inPieces(data, func(piece unsafe.Pointer, bytes int32) int32 {
		return l.allreduce(inPlace, piece, bytes/width, l.types[of], l.add, l.world)
	})
}

func (m *openMPI) finalize() error { return m.call(m.library.finalize) }
