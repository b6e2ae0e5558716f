package hub

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// wantError checks that err is one line that holds text, and that it matches
// kind and no other error that callers look for.
func wantError(t *testing.T, err error, text string, kind error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got error %v, want one with %q", err, text)
	}
	for _, target := range []error{fs.ErrNotExist, ErrOffline, context.Canceled} {
		if got := errors.Is(err, target); got != errors.Is(kind, target) {
			t.Errorf("errors.Is(%q, %q) is %v", err, target, got)
		}
	}
}

func openError(t *testing.T, name string) error {
	_, err := Open(t.Context(), name, Options{})
	return err
}

func pathError(t *testing.T, model *Model, file string) error {
	_, err := model.Path(t.Context(), file)
	return err
}

func TestCacheLayout(t *testing.T) {
	f := newFakeHub(t)
	model := mustOpen(t, modelName)
	path := wantFile(t, model, "sub dir/a#b.json", config)
	if want := f.cached("snapshots/" + firstCommit + "/sub dir/a#b.json"); path != want {
		t.Errorf("got path %s, want %s", path, want)
	}
	wantFile(t, model, weightsFile, string(weights))
	wantError(t, pathError(t, model, "sub/absent.json"), `has no file "sub/absent.json"`, fs.ErrNotExist)
	wantContent(t, f.cached("refs/main"), firstCommit)
	wantContent(t, f.cached(".no_exist/"+firstCommit+"/sub/absent.json"), "")
	if runtime.GOOS != "windows" {
		wantContent(t, f.cached("blobs/"+weightsETag), string(weights))
		if target, err := os.Readlink(path); target != "../../../blobs/"+configETag {
			t.Errorf("links to %q, %v", target, err)
		}
	}

	before := len(f.seen("", ""))
	model = mustOpen(t, modelName)
	wantFile(t, model, weightsFile, string(weights))
	wantError(t, pathError(t, model, "sub/absent.json"), "has no file", fs.ErrNotExist)
	wantFile(t, mustOpen(t, modelName+"@"+firstCommit), weightsFile, string(weights))
	if requests := len(f.seen("", "")) - before; requests > 2 {
		t.Errorf("%d requests for a cached model, want one and its redirect", requests)
	}
}

func TestWithoutSymlinks(t *testing.T) {
	f := newFakeHub(t)
	t.Setenv("HF_HUB_DISABLE_SYMLINKS", "true")
	writeFile(t, f.cached("blobs/"+configETag), config)
	model := mustOpen(t, modelName)
	for file, content := range map[string]string{"config.json": config, weightsFile: string(weights)} {
		if info, err := os.Lstat(wantFile(t, model, file, content)); err != nil || !info.Mode().IsRegular() {
			t.Errorf("%s is not a plain file: %v", file, err)
		}
	}
	if blobs, _ := os.ReadDir(f.cached("blobs")); len(blobs) != 1 || blobs[0].Name() != configETag {
		t.Errorf("blobs are %v, want only the one that was there", blobs)
	}
}

func TestModelStaysAtOneCommit(t *testing.T) {
	f := newFakeHub(t)
	before := mustOpen(t, modelName+"@refs/pr/1")
	f.mutex.Lock()
	f.commit = secondCommit
	f.mutex.Unlock()
	if path := wantFile(t, before, "config.json", config); !strings.Contains(path, firstCommit) {
		t.Errorf("the open model moved to %s", path)
	}
	wantFile(t, mustOpen(t, modelName+"@refs/pr/1"), "config.json", config)
	wantContent(t, f.cached("refs/refs/pr/1"), secondCommit)
}

func TestWithoutNetwork(t *testing.T) {
	for name, cut := range map[string]func(*fakeHub){
		"HF_HUB_OFFLINE is set": func(f *fakeHub) { f.t.Setenv("HF_HUB_OFFLINE", "1") },
		"cannot be reached":     func(f *fakeHub) { f.hub.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeHub(t)
			f.on("bare.json", http.NotFound)
			model := mustOpen(t, modelName)
			wantFile(t, model, "config.json", config)
			wantError(t, pathError(t, model, "bare.json"), "has no file", fs.ErrNotExist)
			wantError(t, pathError(t, model, "absent.json"), "has no file", fs.ErrNotExist)
			cut(f)
			model = mustOpen(t, modelName)
			wantFile(t, model, "config.json", config)
			wantError(t, pathError(t, model, "absent.json"), "has no file", fs.ErrNotExist)
			wantError(t, pathError(t, model, "bare.json"), name, ErrOffline)
			wantError(t, pathError(t, model, "other.json"), name, ErrOffline)
			wantError(t, openError(t, "owner/other"), name, ErrOffline)

			writeFile(t, f.cached("trees/"+firstCommit+".json"), `{"format_version":1,"files":{"model.safetensors":{"size":1}}}`)
			wantError(t, pathError(t, model, "other.json"), "has no file", fs.ErrNotExist)
			wantError(t, pathError(t, model, weightsFile), name, ErrOffline)
		})
	}
}

func TestUnconfirmedAbsenceIsAskedAgain(t *testing.T) {
	f := newFakeHub(t)
	model := mustOpen(t, modelName+"@"+firstCommit)
	wantFile(t, model, "config.json", config)
	f.on(weightsFile, http.NotFound)
	wantError(t, pathError(t, model, weightsFile), "has no file", fs.ErrNotExist)
	if isFile(f.cached(".no_exist/" + firstCommit + "/" + weightsFile)) {
		t.Error("a bare 404 was recorded")
	}
	f.on(weightsFile, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	wantError(t, pathError(t, model, weightsFile), "HTTP 502", nil)
	f.on("/storage", serveWeights)
	wantFile(t, mustOpen(t, modelName+"@"+firstCommit), weightsFile, string(weights))
}

func TestA404AfterARedirectIsNotRemembered(t *testing.T) {
	f := newFakeHub(t)
	model := mustOpen(t, modelName)
	f.on("/small/config.json", http.NotFound)
	wantError(t, pathError(t, model, "config.json"), "has no file", fs.ErrNotExist)
	f.on("/storage", serveWeights)
	wantFile(t, model, "config.json", config)
}

func TestTheListOfFilesSettlesABare404(t *testing.T) {
	f := newFakeHub(t)
	model := mustOpen(t, modelName)
	wantFile(t, model, "config.json", config)
	f.on("", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/models/owner/model/revision/"+firstCommit {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, `{"sha":"`+firstCommit+`","siblings":[{"rfilename":"modules.json"}]}`)
	})
	wantError(t, pathError(t, model, "modules.json"), "lists the file", nil)
	wantError(t, pathError(t, model, "absent.json"), "has no file", fs.ErrNotExist)
	if lists := len(f.seen("/revision/"+firstCommit, "")); lists != 1 {
		t.Errorf("asked for the list %d times", lists)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	model = mustOpen(t, modelName)
	wantError(t, pathError(t, model, "modules.json"), "HF_HUB_OFFLINE", ErrOffline)
	wantError(t, pathError(t, model, "absent.json"), "has no file", fs.ErrNotExist)
}

func TestSHA256Repository(t *testing.T) {
	const objectID = "2cf8d83d9ee29543b34a87727421fdecb7e3f3a183d337639025de576db9ebb4" // git hash-object
	f := newFakeHub(t)
	f.commit = strings.Repeat("c", 64)
	f.on("/small/config.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", objectID)
		_, _ = io.WriteString(w, config)
	})
	wantFile(t, mustOpen(t, modelName), "config.json", config)
	wantContent(t, f.cached("refs/main"), f.commit)
	t.Setenv("HF_HUB_OFFLINE", "1")
	for _, name := range []string{modelName, modelName + "@" + f.commit} {
		wantFile(t, mustOpen(t, name), "config.json", config)
	}
}

func TestSilentServer(t *testing.T) {
	f := newFakeHub(t)
	wantFile(t, mustOpen(t, modelName), "config.json", config)
	f.on("", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "60")
	start := time.Now()
	wantFile(t, mustOpen(t, modelName), "config.json", config)
	if took := time.Since(start); took > 20*time.Second {
		t.Errorf("a cached model took %v to open", took)
	}
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "0.02")
	wantError(t, openError(t, "owner/other"), "no answer in time", ErrOffline)
}

func TestOpenErrors(t *testing.T) {
	f := newFakeHub(t)
	t.Chdir(t.TempDir())
	writeFile(t, "weights.bin", "")
	for name, want := range map[string]string{
		"":                      "empty",
		"./absent":              "no such folder, and not a",
		"/absent/model":         "no such folder, and not a",
		"a/b/c":                 "no such folder, and not a",
		`C:\absent`:             "no such folder, and not a",
		"weights.bin":           "is a file",
		f.hub.URL + "/a/b":      "is a URL",
		"owner/other":           "no such model on",
		modelName + "@v9":       "no such branch",
		modelName + "@../other": "not a branch",
	} {
		wantError(t, openError(t, name), want, nil)
	}
	for want, serve := range map[string]http.HandlerFunc{
		"is gated":           func(w http.ResponseWriter, _ *http.Request) { refuse(w, 401, "GatedRepo") },
		"HTTP 403":           func(w http.ResponseWriter, _ *http.Request) { refuse(w, 403, "") },
		"HTTP 503":           func(w http.ResponseWriter, _ *http.Request) { refuse(w, 503, "") },
		"no such model":      http.NotFound,
		"does not answer as": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Repo-Commit", "../..") },
		"without end":        func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/again", http.StatusFound) },
	} {
		f.on("", serve)
		wantError(t, openError(t, modelName), want, nil)
	}
	t.Setenv("HF_ENDPOINT", "mirror")
	wantError(t, openError(t, modelName), "HF_ENDPOINT", nil)
}

func TestMirrorOfModelWithoutConfig(t *testing.T) {
	f := newFakeHub(t)
	f.on("", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/api/models/owner/model/revision/main":
			_, _ = io.WriteString(w, `{"sha":"`+secondCommit+`"}`)
		case "/owner/model/resolve/" + secondCommit + "/model.gguf":
			w.Header().Set("ETag", `"opaque-1"`)
			w.(http.Flusher).Flush() // so that no length is announced
			_, _ = io.WriteString(w, config)
		default:
			http.NotFound(w, r)
		}
	})
	wantFile(t, mustOpen(t, modelName), "model.gguf", config)
}

func TestFolder(t *testing.T) {
	f := newFakeHub(t)
	t.Chdir(t.TempDir())
	writeFile(t, modelName+"/sub/a.json", "local")
	model := mustOpen(t, modelName)
	wantFile(t, model, "sub/a.json", "local")
	wantError(t, pathError(t, model, "config.json"), "has no file", fs.ErrNotExist)
	wantError(t, pathError(t, model, "sub"), "is a folder", nil)
	if runtime.GOOS != "windows" {
		if err := os.Symlink("gone", modelName+"/link"); err != nil {
			t.Fatal(err)
		}
		wantError(t, pathError(t, model, "link"), "broken symbolic link", nil)
	}
	if model.String() != modelName || len(f.seen("", "")) > 0 {
		t.Errorf("folder %s made %d requests", model, len(f.seen("", "")))
	}
}

func TestNamesStayInside(t *testing.T) {
	f := newFakeHub(t)
	for _, model := range []*Model{mustOpen(t, modelName), mustOpen(t, t.TempDir())} {
		for _, file := range []string{"", ".", "..", "../a", "a/../../b", "/a", `..\a`, "a\x00b"} {
			wantError(t, pathError(t, model, file), "not a relative path", nil)
		}
	}
	f.on("odd.json", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("ETag", `"../a"`) })
	wantError(t, pathError(t, mustOpen(t, modelName), "odd.json"), "no usable ETag", nil)
}

func TestCacheLocation(t *testing.T) {
	newFakeHub(t)
	home := t.TempDir()
	t.Setenv("USERPROFILE", home)
	for _, name := range []string{"HF_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, "")
	}
	for _, step := range [][3]string{ // each overrides those before it
		{"HOME", home, ".cache/huggingface/hub"},
		{"XDG_CACHE_HOME", home + "/xdg", "xdg/huggingface/hub"},
		{"HF_HOME", "~/hf", "hf/hub"},
		{"HF_HUB_CACHE", "$HOME/models", "models"},
	} {
		t.Setenv(step[0], step[1])
		if s, err := readSettings(); err != nil || s.cacheDir != filepath.Join(home, step[2]) {
			t.Errorf("with %s the cache is %s, %v; want %s", step[0], s.cacheDir, err, step[2])
		}
	}
}
