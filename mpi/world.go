// Package mpi joins processes that Open MPI's mpirun has started, for data-parallel training.
// It loads the library at run time, with no cgo.
//
//	world, err := mpi.Init()
//	defer world.Close()
//	model, err = mpi.Broadcast(ctx, world, model, 0)
//	grads, err = mpi.AllReduce(ctx, world, grads, mpi.Mean)
//
// [AllReduce], [Broadcast] and [AllGather] are collective: every rank calls them in the same order,
// with trees of the same paths and shapes. They evaluate their trees, and so belong between compiled
// functions, not inside one. Only tensors travel; a tree's other values stay as each rank has them.
//
// The ranks compare notes before any values are sent. If one has another tree or operation, has
// failed to evaluate its own, or has closed, all get an error that says so. If one dies, mpirun ends
// the others. A context that ends the wait for other ranks leaves the World unusable.
package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
)

// A World is all the processes of a job, as one of them sees it. Make it with [Init].
type World struct {
	rank, size int

	mutex     sync.Mutex
	link      link  // nil once closed
	ended     error // why there can be no more collectives
	abandoned bool  // one of them is still waiting for other ranks
}

// link carries bytes between the ranks. Each method is collective.
type link interface {
	// meet is gather for a few bytes, and gives up when ctx ends. The others cannot be interrupted.
	meet(ctx context.Context, own []byte) ([][]byte, error)
	gather(own []byte) ([][]byte, error)
	broadcast(data []byte, root int) error
	sum(data []byte, of number) error
	finalize() error
}

// number is a type that a link can add.
type number int

const (
	float32s number = iota
	float64s
	int64s
	numbers
)

var (
	joining sync.Mutex
	joined  bool
)

// Init joins the job, which a process can do only once. A process that no launcher started gets a World
// of its own and needs no library. TENON_MPI_LIBRARY names Open MPI's library, if the system does not find it.
//
// Go keeps its signal handlers, which UCX and other network libraries would replace. To that end Init
// sets some of their environment variables, such as UCX_ERROR_SIGNALS.
func Init() (*World, error) {
	switch {
	case os.Getenv("OMPI_COMM_WORLD_SIZE") != "" || os.Getenv("PMIX_RANK") != "":
	case os.Getenv("PMI_RANK") != "":
		return nil, errors.New("mpi: the launcher of another MPI started this process; use Open MPI's mpirun")
	default:
		return &World{size: 1, link: solitary{}}, nil
	}
	joining.Lock()
	defer joining.Unlock()
	if joined {
		return nil, errors.New("mpi: Init has been called before")
	}
	w, err := join(cmp.Or(os.Getenv("TENON_MPI_LIBRARY"), libraryName()))
	if err != nil {
		return nil, fmt.Errorf("mpi: %w", err)
	}
	joined = true
	return w, nil
}

// Rank returns this process's number, from 0.
func (w *World) Rank() int { return w.rank }

// Size returns the number of processes.
func (w *World) Size() int { return w.size }

var errClosed = errors.New("the World is closed, or was not made by Init")

// Close leaves the job, and waits for the other ranks to do so too. Any that goes on to a collective
// gets an error. To mpirun, a process that ends without a successful Close has failed.
func (w *World) Close() error {
	if w == nil {
		return nil
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.link == nil {
		return nil
	}
	defer func() { w.link = nil }()
	var err error
	if w.ended == nil {
		_, err = w.meet(context.Background(), note{state: closing})
	}
	if w.abandoned {
		err = w.ended
	} else if err == nil {
		err = w.link.finalize()
	}
	if err != nil {
		return fmt.Errorf("mpi: Close: %w", err)
	}
	return nil
}

// solitary is the link of a world of one.
type solitary struct{}

func (s solitary) meet(_ context.Context, own []byte) ([][]byte, error) { return s.gather(own) }
func (solitary) gather(own []byte) ([][]byte, error)                    { return [][]byte{own}, nil }
func (solitary) broadcast([]byte, int) error                            { return nil }
func (solitary) sum([]byte, number) error                               { return nil }
func (solitary) finalize() error                                        { return nil }
