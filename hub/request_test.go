package hub

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTokenGoesOnlyToTheEndpoint(t *testing.T) {
	for _, want := range []string{"from-file", "from-variable"} {
		f := newFakeHub(t)
		writeFile(t, filepath.Join(os.Getenv("HF_HOME"), "token"), "\ufefffrom-file\r\n")
		if want == "from-variable" {
			t.Setenv("HF_TOKEN", want)
		}
		wantFile(t, mustOpen(t, modelName), weightsFile, string(weights))
		if got := slices.Compact(f.seen("config.json", "Authorization")); !slices.Equal(got, []string{"Bearer " + want}) {
			t.Errorf("the endpoint got %q, want %q", got, want)
		}
		if got := f.seen("/storage", "Authorization"); !slices.Equal(got, []string{""}) {
			t.Errorf("the storage got %q", got)
		}
	}
}

func TestTokenIsNotSentOnASecondRedirect(t *testing.T) {
	f := newFakeHub(t)
	t.Setenv("HF_TOKEN", "secret")
	f.on("/storage", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	wantFile(t, mustOpen(t, modelName), weightsFile, string(weights))
	if got := f.seen("/elsewhere", "Authorization"); !slices.Equal(got, []string{""}) {
		t.Errorf("the storage got %q", got)
	}
}

func TestATokenFileThatIsNotText(t *testing.T) {
	newFakeHub(t)
	writeFile(t, filepath.Join(os.Getenv("HF_HOME"), "token"), "h\x00f\x00")
	wantError(t, openError(t, modelName), "token: line 1 holds a zero byte", nil)
}

// expireToken has the Hub refuse every request with a token, and answer the rest with anonymous.
func (f *fakeHub) expireToken(anonymous http.HandlerFunc) {
	f.t.Setenv("HF_TOKEN", "secret")
	f.on("", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/storage"):
			serveWeights(w, r)
		default:
			anonymous(w, r)
		}
	})
}

func TestAPublicModelOutlivesTheToken(t *testing.T) {
	f := newFakeHub(t)
	f.expireToken(f.serveHub)
	model := mustOpen(t, modelName)
	wantFile(t, model, weightsFile, string(weights))
	wantError(t, pathError(t, model, "absent.json"), "has no file", fs.ErrNotExist)
	if got := slices.Compact(f.seen("", "Authorization")); !slices.Equal(got, []string{"Bearer secret", ""}) {
		t.Errorf("sent %q, want the token at first and then none", got)
	}
	pinned := mustOpen(t, modelName+"@"+firstCommit)
	wantError(t, pathError(t, pinned, "other.json"), "has no file", fs.ErrNotExist)
	wantFile(t, pinned, "config.json", config)
	wantError(t, openError(t, modelName+"@v9"), "no such branch", nil)
}

func TestAPrivateModelBlamesTheToken(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusNotFound} {
		f := newFakeHub(t)
		t.Setenv("HF_TOKEN", "secret")
		model := mustOpen(t, modelName)
		f.expireToken(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		wantError(t, openError(t, modelName), "check that the access token is valid", nil)
		wantError(t, pathError(t, model, "config.json"), "check that the access token is valid", nil)
	}
}
