package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"image/png"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tenon-ml/tenon/mpi"
)

func small(data, out string) options {
	return options{Settings: Settings{Epochs: 3, Batch: 8, Rate: 3e-3, Seed: 1}, data: data, out: out, saveEvery: 1}
}

// alone is the world of a test that mpirun did not start.
func alone(t *testing.T) *mpi.World {
	world, err := mpi.Init()
	mustSucceed(t, err)
	return world
}

// TestMain trains, if this process is one that a test has started.
func TestMain(m *testing.M) {
	if out := os.Getenv("MNIST_TEST_OUT"); out == "" {
		m.Run()
	} else if err := runAsRank(small(os.Getenv("MNIST_TEST_DATA"), out)); err != nil {
		panic(err)
	}
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func idx(data []byte, sizes ...int32) []byte {
	header, _ := binary.Append(nil, binary.BigEndian, append([]int32{0x0800 + int32(len(sizes))}, sizes...))
	return append(header, data...)
}

// stripes writes noisy images whose label says which rows are bright. The test images are gzipped.
func stripes(t *testing.T) (folder string) {
	const count, side = 164, 8
	random, images, labels := rand.New(rand.NewPCG(1, 2)), make([]byte, count*side*side), make([]byte, count)
	for i := range labels {
		labels[i] = byte(random.IntN(4))
	}
	for i := range images {
		if images[i] = byte(random.IntN(100)); i/side%side/2 == int(labels[i/side/side]) {
			images[i] += 150
		}
	}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(idx(images, count, side, side))
	mustSucceed(t, errors.Join(err, w.Close()))
	folder = t.TempDir()
	for name, data := range map[string][]byte{
		"train-images-idx3-ubyte": idx(images, count, side, side), "train-labels-idx1-ubyte": idx(labels, count),
		"t10k-images-idx3-ubyte.gz": zipped.Bytes(), "t10k-labels.idx1-ubyte": idx(labels, count),
	} {
		mustSucceed(t, os.WriteFile(filepath.Join(folder, name), data, 0o666))
	}
	return folder
}

func checkpointIn(folder string) []byte {
	data, _ := os.ReadFile(filepath.Join(folder, "checkpoint.safetensors"))
	return data
}

// unfinishedSaves counts the files that were never renamed, and the one being written.
func unfinishedSaves(folder string) int {
	names, _ := filepath.Glob(filepath.Join(folder, ".*.tmp"))
	return len(names)
}

// killWhileTraining waits for a save to begin and then for delay. It reports whether the run had ended by itself.
func killWhileTraining(t *testing.T, data, out string, delay time.Duration) (finished bool) {
	var output bytes.Buffer
	before, child := unfinishedSaves(out), exec.Command(os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), "MNIST_TEST_DATA="+data, "MNIST_TEST_OUT="+out), &output
	mustSucceed(t, child.Start())
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for unfinishedSaves(out) == before && len(ended) == 0 {
		time.Sleep(50 * time.Microsecond)
	}
	time.Sleep(delay)
	_ = child.Process.Kill() // it may have ended
	if finished = <-ended == nil; strings.Contains(output.String(), "goroutine ") {
		t.Fatal(&output)
	}
	return finished
}

func TestAKilledRunEndsWithTheSameBits(t *testing.T) {
	data, whole, killed := stripes(t), t.TempDir(), t.TempDir()
	score, err := run(t.Context(), alone(t), small(data, whole), io.Discard)
	if err != nil || score < 0.95 {
		t.Fatalf("the accuracy is %v (%v)", score, err)
	}
	picture, _ := os.ReadFile(filepath.Join(whole, "loss.png"))
	_, err = png.Decode(bytes.NewReader(picture))
	mustSucceed(t, err)

	random := rand.New(rand.NewPCG(3, 4))
	for kills := 0; kills < 6 || unfinishedSaves(killed) == 0 || checkpointIn(killed) == nil; kills++ {
		delay := time.Duration(kills%2*random.IntN(30_000)) * time.Microsecond
		if killWhileTraining(t, data, killed, delay) {
			break
		}
	}
	if unfinishedSaves(killed) == 0 {
		t.Error("no run was killed while it saved")
	}
	var progress strings.Builder
	_, err = run(t.Context(), alone(t), small(data, killed), &progress)
	if mustSucceed(t, err); !strings.Contains(progress.String(), "going on from step") {
		t.Errorf("the run did not resume: %s", &progress)
	}
	if !bytes.Equal(checkpointIn(whole), checkpointIn(killed)) {
		t.Error("the checkpoints differ")
	}

	other := small(data, whole)
	other.Seed++
	if _, err := run(t.Context(), alone(t), other, io.Discard); err == nil || !strings.Contains(err.Error(), "another -out") {
		t.Errorf("resuming with another seed gives %v", err)
	}
}

func TestBadDataIsRefused(t *testing.T) {
	for want, images := range map[string][]byte{
		"not an IDX file":       []byte("<html>404, and no images</html>"),
		"does not have the 64":  idx(make([]byte, 63), 1, 8, 8),
		"are not those of 0 to": idx(nil, 1<<30, 1<<30, 1<<30),
		"1 train images and":    idx(make([]byte, 64), 1, 8, 8),
		"less than 4 pixels":    idx(make([]byte, 164), 164, 1, 1),
		"but the test images":   idx(make([]byte, 164*16), 164, 4, 4),
		"unexpected EOF":        {0x1f, 0x8b, 8},
	} {
		data := stripes(t)
		mustSucceed(t, os.WriteFile(filepath.Join(data, "train-images-idx3-ubyte"), images, 0o666))
		if _, err := run(t.Context(), alone(t), small(data, t.TempDir()), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
