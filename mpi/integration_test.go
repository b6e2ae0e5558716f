//go:build integration

package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/mpitest"
	"github.com/tenon-ml/tenon/mpi"
)

// jobs are what each rank does. A failed expectation is a panic.
var jobs = map[string]func(ctx context.Context, w *mpi.World){
	"collectives": func(ctx context.Context, w *mpi.World) {
		everyType(ctx, w)
		manyPieces(ctx, w)
		disagreements(ctx, w)
		nilIsStillAPanic()
		oneRankLeaves(ctx, w)
	},
	"training": training, "death": death, "timeout": timeout,
}

func TestMain(m *testing.M) {
	job := jobs[os.Getenv("MPI_TEST_JOB")]
	if job == nil {
		m.Run()
		return
	}
	w := must(mpi.Init())
	job(context.Background(), w)
	must(0, w.Close())
	fmt.Println("rank succeeded")
}

func expectSuccess(t *testing.T, job string, ranks int, transport string) {
	output, err := mpitest.Run(t, ranks, transport, "MPI_TEST_JOB="+job)
	if t.Log(output); err != nil || strings.Count(output, "rank succeeded") != ranks {
		t.Errorf("the job failed: %v", err)
	}
}

func expectFailure(t *testing.T, want string, variables ...string) {
	output, err := mpitest.Run(t, 2, mpitest.Loopback, variables...)
	if err == nil || !strings.Contains(output, want) || strings.Contains(output, "rank succeeded") {
		t.Errorf("want a failure with %q, got %v:\n%s", want, err, output)
	}
}

func TestCollectives(t *testing.T) { expectSuccess(t, "collectives", 3, mpitest.SharedMemory) }

func TestTwoRanksTrainAsOneWithTwiceTheBatch(t *testing.T) {
	expectSuccess(t, "training", 2, mpitest.Loopback)
}

func TestARankThatDiesEndsTheJob(t *testing.T) { expectFailure(t, "signal 9", "MPI_TEST_JOB=death") }

func TestARankThatStallsCanBeGivenUpOn(t *testing.T) {
	expectFailure(t, "Close: an earlier operation was left unfinished: context deadline exceeded", "MPI_TEST_JOB=timeout")
}

func TestAnotherLibraryIsRefused(t *testing.T) {
	t.Setenv("OMPI_COMM_WORLD_SIZE", "2")
	t.Setenv("TENON_MPI_LIBRARY", "libm.so.6")
	expectError(errorOf(mpi.Init()), nil, "libm.so.6 is not Open MPI")
}

func expectEqual(got, want tenon.Tensor) {
	if got.Shape() != want.Shape() || string(must(tenon.Bytes(got))) != string(must(tenon.Bytes(want))) {
		panic(fmt.Sprintf("got %v %v, want %v %v", got.Shape(), got, want.Shape(), want))
	}
}

func expectError(err, kind error, text string) {
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		panic(fmt.Sprintf("got %v, want %v with %q", err, kind, text))
	}
}

var row = tenon.Name("row")

func everyType(ctx context.Context, w *mpi.World) {
	treeOf := func(values ...float32) (tree []tenon.Tensor) {
		for dt := tenon.I4; dt <= tenon.C128; dt++ {
			tree = append(tree, tenon.FromSlice(values).Named(row).Cast(dt))
		}
		return append(tree, tenon.Zeros(tenon.F32, len(values), 0).Named(row, tenon.Unnamed))
	}
	expectTree := func(got, want []tenon.Tensor) {
		for i := range want {
			expectEqual(got[i], want[i])
		}
	}
	own := treeOf(float32(w.Rank()), 1, 2)
	expectTree(must(mpi.AllReduce(ctx, w, own, mpi.Sum)), treeOf(3, 3, 6))
	expectTree(must(mpi.AllReduce(ctx, w, own[10:], mpi.Mean)), treeOf(1, 1, 2)[10:])
	expectTree(must(mpi.Broadcast(ctx, w, own, 2)), treeOf(2, 1, 2))
	expectTree(must(mpi.AllGather(ctx, w, own, row)), treeOf(0, 1, 2, 1, 1, 2, 2, 1, 2))

	edges := []tenon.Tensor{tenon.Scalar[int8](100), tenon.Scalar[uint64](1<<63 + 1), {}, tenon.Scalar[float32](60000).Cast(tenon.F16)}
	sums := must(mpi.AllReduce(ctx, w, edges, mpi.Sum))
	expectTree(sums, []tenon.Tensor{tenon.Scalar[int8](300 - 256), tenon.Scalar[uint64](1<<63 + 3)})
	expectEqual(must(mpi.AllReduce(ctx, w, edges[3], mpi.Mean)), edges[3])
	expectEqual(must(mpi.AllGather(ctx, w, tenon.FromSlice([]bool{w.Rank() == 1}), 0)), tenon.FromSlice([]bool{false, true, false}))
}

func manyPieces(ctx context.Context, w *mpi.World) {
	const count = 1<<21 + 5 // a little over 16 MiB
	from := func(start, step int) tenon.Tensor {
		return tenon.Arange(tenon.I64, float64(start), float64(start+step*count), float64(step))
	}
	own := from(w.Rank()*count, 1)
	expectEqual(must(mpi.AllReduce(ctx, w, own, mpi.Sum)), from(3*count, 3))
	expectEqual(must(mpi.Broadcast(ctx, w, own, 1)), from(count, 1))
	expectEqual(must(mpi.AllGather(ctx, w, own, 0)), tenon.Arange(tenon.I64, 0, 3*count, 1))
}

func disagreements(ctx context.Context, w *mpi.World) {
	x := tenon.Ones(tenon.F32, 2)
	sum := func(ofRankOne ...tenon.Tensor) error {
		if w.Rank() != 1 {
			ofRankOne = []tenon.Tensor{x}
		}
		return errorOf(mpi.AllReduce(ctx, w, ofRankOne, mpi.Sum))
	}
	expectError(sum(x.Reshape(1, 2)), tenon.ErrTree, `rank 0 has "0" {2,f32} where rank 1 has "0" {1,2,f32}`)
	expectError(sum(x, x), tenon.ErrTree, `rank 0 has no more tensors where rank 1 has "1" {2,f32}`)
	expectError(sum(), tenon.ErrTree, "where rank 1 has no more tensors")
	expectError(sum(x.Take(0, tenon.FromSlice([]int{0, 77}))), nil, "77")
	expectError(errorOf(mpi.Broadcast(ctx, w, x, w.Rank()/2)), tenon.ErrTree, "where rank 2 has Broadcast(from 1)")
	must(0, sum(x))
	expectError(errorOf(mpi.Init()), nil, "called before")
}

// Go needs the signal handlers that some of Open MPI's libraries would replace.
func nilIsStillAPanic() {
	defer func() { _ = recover().(runtime.Error) }()
	var missing *int
	fmt.Println(*missing)
}

func oneRankLeaves(ctx context.Context, w *mpi.World) {
	for range 2 * min(w.Rank(), 1) {
		expectError(errorOf(mpi.AllReduce(ctx, w, tenon.Scalar(1), mpi.Sum)), nil, "rank 0 has left the job")
	}
}

func death(ctx context.Context, w *mpi.World) {
	for step := 0; ; step++ {
		if step == 3 && w.Rank() == 1 {
			must(0, must(os.FindProcess(os.Getpid())).Kill())
		}
		must(mpi.AllReduce(ctx, w, tenon.Scalar(1), mpi.Sum))
	}
}

func timeout(ctx context.Context, w *mpi.World) {
	time.Sleep(time.Duration(w.Rank()) * time.Hour)
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	expectError(errorOf(mpi.AllReduce(ctx, w, tenon.Scalar(1), mpi.Sum)), context.DeadlineExceeded, "AllReduce(Sum)")
}
