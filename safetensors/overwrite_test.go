package safetensors_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/safetensors"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestOverwritingAShardChangesNoTensor(t *testing.T) {
	folder, ones := t.TempDir(), tenon.Ones(tenon.F32, 300, 300)
	shard, other := filepath.Join(folder, "shard.safetensors"), filepath.Join(folder, "other.safetensors")
	save(t, shard, tensors{"w": ones}, nil).Close()
	save(t, other, tensors{"w": ones.Neg()}, nil).Close()
	index := write(t, filepath.Join(folder, "index.json"), `{"weight_map": {"w": "shard.safetensors"}}`)
	f := must(safetensors.Open(index))
	defer f.Close()
	unread, used := must(f.Tensor("w")), must(f.Tensor("w"))
	product := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.MatMul(used) })
	must(product.Call(t.Context(), ones))

	write(t, shard, string(must(os.ReadFile(other))))
	tenontest.Equal(t, must(product.Call(t.Context(), ones.Slice(0, 0, 7))), ones.Slice(0, 0, 7).MulScalar(300))
	checkError(t, tenon.Eval(t.Context(), unread), shard)
	checkError(t, tenon.Eval(t.Context(), must(f.Tensor("w"))), shard)
}

func TestSavingOverAFileLeavesItsTensors(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be replaced")
	}
	path, ones := filepath.Join(t.TempDir(), "w.safetensors"), tenon.Ones(tenon.F32, 300, 300)
	f := save(t, path, tensors{"w": ones}, nil)
	save(t, path, tensors{"w": ones.Neg()}, nil).Close()
	w := must(f.Tensor("w"))
	f.Close()
	tenontest.Equal(t, w, ones)
}
