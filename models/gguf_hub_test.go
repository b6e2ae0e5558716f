package models_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
)

// serveHub stands in for the Hub with one model, owner/repo. It returns the set of the files that were downloaded.
func serveHub(t *testing.T, files map[string][]byte) (*httptest.Server, *sync.Map) {
	commit, downloaded := strings.Repeat("a", 40), &sync.Map{}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/models/owner/repo/revision/", func(w http.ResponseWriter, _ *http.Request) {
		var siblings []map[string]string
		for name := range files {
			siblings = append(siblings, map[string]string{"rfilename": name})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"sha": commit, "siblings": siblings})
	})
	mux.HandleFunc("/owner/repo/resolve/{revision}/{file...}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Repo-Commit", commit)
		data, ok := files[r.PathValue("file")]
		if !ok {
			w.Header().Set("X-Error-Code", "EntryNotFound")
			w.WriteHeader(http.StatusNotFound)
			return
		}
		if r.Method == http.MethodGet {
			downloaded.Store(r.PathValue("file"), true)
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "0")
	t.Setenv("HF_TOKEN", "")
	return server, downloaded
}

// asPart adds the keys of one of two parts to a GGUF file. They take 96 bytes, which keeps its data aligned.
func asPart(file []byte, index uint16) []byte {
	const keyCountAt, keysAt, uint16Type, bytesBesideKey = 16, 24, 2, 14
	le := binary.LittleEndian
	part := le.AppendUint64(bytes.Clone(file[:keyCountAt]), le.Uint64(file[keyCountAt:])+3)
	filler := strings.Repeat("x", 96-3*bytesBesideKey-len("split.no")-len("split.count"))
	for key, value := range map[string]uint16{"split.no": index, "split.count": 2, filler: 0} {
		part = append(le.AppendUint64(part, uint64(len(key))), key...)
		part = le.AppendUint16(le.AppendUint32(part, uint16Type), value)
	}
	return append(part, file[keysAt:]...)
}

func TestGGUFFromTheHubByQuantization(t *testing.T) {
	cases := modeltest.Read(t, "llama/testdata")
	whole, split := cases["llama3.gguf"], cases["qwen3.gguf"]
	empty := append([]byte("GGUF\x03"), make([]byte, 19)...)
	server, downloaded := serveHub(t, map[string][]byte{
		"config.json":                     []byte("{}"),
		"m-Q4_K_M.gguf":                   whole.GGUF(t),
		"m-Q2_K.gguf":                     empty,
		"Q8_0/m-Q8_0-00001-of-00002.gguf": asPart(split.GGUF(t), 0),
		"Q8_0/m-Q8_0-00002-of-00002.gguf": asPart(empty, 1),
		"m-Q6_K-00001-of-00002.gguf":      asPart(empty, 0),
	})
	refused := func(name, task, want string) error {
		_, err := models.Load(t.Context(), name, models.Options{Task: task})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
		return err
	}
	loadsBoth := func() {
		model, err := models.Load(t.Context(), "owner/repo", models.Options{})
		check(t, err)
		whole.Check(t, model.Language, whole.Logits, 5e-5)
		for _, name := range []string{"owner/repo:q8_0", "owner/repo@main:Q8_0", "owner/repo:Q8_0@main"} {
			language, err := llama.Load(t.Context(), name, lm.Options{})
			check(t, err)
			split.Check(t, language, split.Logits, 5e-5)
		}
		_ = refused("owner/repo:Q5_K_M", "", `one of "Q2_K", "Q4_K_M", "Q6_K", "Q8_0"`)
	}

	loadsBoth()
	_ = refused("owner/repo:Q6_K", "", `no file "m-Q6_K-00002-of-00002.gguf"`)
	_ = refused("owner/repo:Q2_K", "transcribe", "use tenon generate")
	if _, ok := downloaded.Load("m-Q2_K.gguf"); ok {
		t.Error("a file that was not needed was downloaded")
	}

	server.Close()
	t.Setenv("HF_HUB_OFFLINE", "1")
	loadsBoth()
	if err := refused("owner/repo:Q2_K", "", "m-Q2_K.gguf"); !errors.Is(err, hub.ErrOffline) {
		t.Errorf("%v is not hub.ErrOffline", err)
	}
}
