package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
)

// These follow the shapes in peers/random_gguf.py.
const (
	qwen3Weights     = 28 * 1024 * (2*2048 + 2*1024 + 3*3072) // in the layers' matrices
	qwen3HeadWeights = 151936 * 1024
	qwen3TokenBytes  = 28 * 2 * 1024 * 2 // of keys and values in 16 bits

	// idleExpertBytes is what a token leaves unread: 28 of 32 experts, where one matrix in six is Q6_K.
	idleExpertBytes = 12 * 28 * 3 * 768 * 1024 / 256 * (5*144 + 210) / 6

	smallestVocabulary = 32000
)

// A reading is what each of some users does in a call: after tokens that were read beforehand, it
// takes steps, each of so many tokens.
type reading struct{ users, before, steps, tokens int }

// randomModelWorkloads run GGUF files with random weights, so that a model of today's size needs no download.
// Their inputs are each user's ids, and how many are read beforehand and in a step.
func randomModelWorkloads() (all []workload) {
	add := func(name, model, mix string, r reading) *workload {
		ids := func(random *rand.Rand) wire.Array {
			array := wire.Array{Sizes: []int{r.users, r.before + r.steps*r.tokens}}
			for range wire.Count(array.Sizes) {
				array.Ints = append(array.Ints, random.Int64N(smallestVocabulary))
			}
			return array
		}
		counts := func(*rand.Rand) wire.Array {
			return wire.Array{Sizes: []int{2}, Ints: []int64{int64(r.before), int64(r.tokens)}}
		}
		all = append(all, workload{
			name: model + "-" + name + "-" + mix, program: "users", model: model, gguf: mix,
			inputs: []filler{ids, counts},
		})
		return &all[len(all)-1]
	}
	for _, mix := range []string{"q4_k_m", "q8_0"} {
		add("decode", "qwen3", mix, reading{1, 128, 1, 1}).bytes = 128 * qwen3TokenBytes
		add("users", "qwen3", mix, reading{8, 128, 8, 1}).flops = 2 * 8 * 8 * (qwen3Weights + qwen3HeadWeights)
		add("prompt", "qwen3", mix, reading{1, 0, 1, 512}).flops = 2 * 512 * qwen3Weights
		add("long", "qwen3", mix, reading{1, 4096, 1, 1}).bytes = 4096 * qwen3TokenBytes
	}
	add("decode", "qwen3moe", "q4_k_m", reading{1, 128, 1, 1}).bytes = -idleExpertBytes
	return all
}

// A user is a sequence, and the tokens that it reads again in each call.
type user struct {
	sequence     *lm.Sequence
	before, step int
	ids          []int32
}

// read returns the last step's logits. It adds shift to the first token, since
// a model that has seen the same tokens before need not read them again.
func (u *user) read(shift int) (logits tenon.Tensor, err error) {
	first := u.ids[0]
	defer func() { u.ids[0] = first }()
	u.ids[0] = int32((int(first) + shift) % smallestVocabulary)
	u.sequence.Truncate(u.before)
	for at := 0; at < len(u.ids) && err == nil; at += u.step {
		tenon.Release(logits)
		logits, err = u.sequence.Append(context.Background(), u.ids[at:][:u.step]...)
	}
	return logits, err
}

// usersVariant has each user read on a goroutine of its own. Only the call that is checked has the tokens as given.
func usersVariant(users ...*user) wire.Variant {
	readAll := func(shift int) ([]tenon.Tensor, error) {
		logits, errs := make([]tenon.Tensor, len(users)), make([]error, len(users))
		var others sync.WaitGroup
		for i := 1; i < len(users); i++ {
			others.Go(func() { logits[i], errs[i] = users[i].read(shift) })
		}
		logits[0], errs[0] = users[0].read(shift)
		others.Wait()
		return logits, errors.Join(errs...)
	}
	calls := 0
	timed := variantOf(func() ([]tenon.Tensor, error) {
		calls++
		return readAll(calls)
	})
	checked := variantOf(func() ([]tenon.Tensor, error) { return readAll(0) })
	return wire.Variant{Call: timed.Call, Results: checked.Results}
}

func newUser(model *lm.Model, before, ids []int32, step int) (u *user, err error) {
	u = &user{model.NewSequence(), len(before), step, ids}
	if len(before) > 0 {
		_, err = u.sequence.Append(context.Background(), before...)
	}
	return u, err
}

func loadUsers(task wire.Task, inputs, _ []tenon.Tensor) (wire.Variant, error) {
	ids, err := tenon.Data[int32](inputs[0].Cast(tenon.I32))
	if err != nil {
		return wire.Variant{}, err
	}
	counts, err := tenon.Data[int](inputs[1])
	if err != nil {
		return wire.Variant{}, err
	}
	model, err := llama.Load(context.Background(), task.Model, lm.Options{})
	if err != nil {
		return wire.Variant{}, err
	}
	users := make([]*user, inputs[0].Shape().Size(0))
	each, before := len(ids)/len(users), counts[0]
	for i := range users {
		own := ids[i*each:][:each]
		users[i], err = newUser(model, own[:before], own[before:], counts[1])
		if err != nil {
			return wire.Variant{}, err
		}
	}
	return usersVariant(users...), nil
}

// randomGGUF returns the path of a model with random weights, and makes the file the first time.
func randomGGUF(ctx context.Context, architecture, mix string) (string, error) {
	cache, err := cacheFolder()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "gguf", architecture+"-"+mix+".gguf")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	progress("making %s", path)
	python, err := findPython(ctx, filepath.Join(cache, "venv"))
	if err != nil {
		return "", err
	}
	return path, complete(command(ctx, nil, python, filepath.Join("peers", "random_gguf.py"), architecture, mix, path))
}
