package hub

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	modelName   = "owner/model"
	weightsFile = "model.safetensors"
	config      = "hello\n"
	configETag  = "ce013625030ba8dba906f756967f9e9ca394464a" // git hash-object
)

var (
	firstCommit  = strings.Repeat("a", 40)
	secondCommit = strings.Repeat("b", 40)
	weights      = bytes.Repeat([]byte("0123456789abcde"), 100_000)
	weightsETag  = fmt.Sprintf("%x", sha256.Sum256(weights))
)

// fakeHub serves one model as the Hub does: small files itself, after a
// relative redirect, and the weights from storage on another port.
type fakeHub struct {
	t            *testing.T
	hub, storage *httptest.Server
	cacheDir     string

	mutex     sync.Mutex
	commit    string
	intercept func(http.ResponseWriter, *http.Request) (handled bool)
	requests  []*http.Request
}

func TestMain(m *testing.M) {
	firstPause = time.Millisecond
	os.Exit(m.Run())
}

func newFakeHub(t *testing.T) *fakeHub {
	f := &fakeHub{t: t, commit: firstCommit, cacheDir: t.TempDir()}
	f.hub, f.storage = f.listen(f.serveHub), f.listen(serveWeights)
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") || name == "TRANSFORMERS_OFFLINE" {
			t.Setenv(name, "") // restores it afterwards
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_CACHE", f.cacheDir)
	t.Setenv("HF_ENDPOINT", f.hub.URL+"/")
	return f
}

func (f *fakeHub) listen(serve http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		f.requests = append(f.requests, r)
		intercept := f.intercept
		f.mutex.Unlock()
		if intercept == nil || !intercept(w, r) {
			serve(w, r)
		}
	}))
	f.t.Cleanup(server.Close)
	return server
}

func (f *fakeHub) serveHub(w http.ResponseWriter, r *http.Request) {
	f.mutex.Lock()
	commit := f.commit
	f.mutex.Unlock()
	if strings.HasPrefix(r.URL.Path, "/small/") {
		w.Header().Set("ETag", `W/"`+configETag+`"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(config))
		return
	}
	rest, ok := strings.CutPrefix(r.URL.EscapedPath(), "/"+modelName+"/resolve/")
	if !ok {
		refuse(w, http.StatusUnauthorized, "RepoNotFound")
		return
	}
	revision, file, _ := strings.Cut(rest, "/")
	if len(revision) >= len(firstCommit) {
		commit = revision
	} else if revision != "main" && revision != "refs%2Fpr%2F1" {
		refuse(w, http.StatusNotFound, "RevisionNotFound")
		return
	}
	w.Header().Set("X-Repo-Commit", commit)
	switch file {
	case "config.json", "sub%20dir/a%23b.json":
		http.Redirect(w, r, "/small/"+file, http.StatusTemporaryRedirect)
	case weightsFile:
		w.Header().Set("X-Linked-Etag", `"`+weightsETag+`"`)
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(weights)))
		http.Redirect(w, r, f.storage.URL+"/storage?signature=secret", http.StatusFound)
	default:
		refuse(w, http.StatusNotFound, "EntryNotFound")
	}
}

func serveWeights(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(weights))
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Error-Code", code)
	w.WriteHeader(status)
}

// on replaces the answer to every request whose path ends in suffix.
func (f *fakeHub) on(suffix string, serve http.HandlerFunc) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		matches := strings.HasSuffix(r.URL.Path, suffix)
		if matches {
			serve(w, r)
		}
		return matches
	}
}

// seen returns a header of each request so far whose path ends in suffix.
func (f *fakeHub) seen(suffix, header string) (values []string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, r := range f.requests {
		if strings.HasSuffix(r.URL.Path, suffix) {
			values = append(values, r.Header.Get(header))
		}
	}
	return values
}

func (f *fakeHub) cached(path string) string {
	return filepath.Join(f.cacheDir, "models--owner--model", path)
}

func mustOpen(t *testing.T, name string) *Model {
	t.Helper()
	model, err := Open(t.Context(), name, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func wantFile(t *testing.T, model *Model, file, want string) string {
	t.Helper()
	path, err := model.Path(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	wantContent(t, path, want)
	return path
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %.50q (%d bytes), %v; want %.50q (%d bytes)", path, got, len(got), err, want, len(want))
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
}
