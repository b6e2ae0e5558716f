package hub

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func skipWithoutLocks(t *testing.T) {
	release, err := lock(t.Context(), t.TempDir()+"/lock")
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip("this system has no file locks")
	}
	if err != nil {
		t.Fatal(err)
	}
	release()
}

func sendStart(w http.ResponseWriter, length int) {
	w.Header().Set("Content-Length", strconv.Itoa(len(weights)))
	_, _ = w.Write(weights[:length])
	w.(http.Flusher).Flush()
}

func TestResumesAfterABrokenConnection(t *testing.T) {
	f := newFakeHub(t)
	f.on("/storage", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "" {
			sendStart(w, 1000)
		} else {
			serveWeights(w, r)
		}
	})
	wantFile(t, mustOpen(t, modelName), weightsFile, string(weights))
	if got := f.seen("/storage", "Range"); !slices.Equal(got, []string{"", "bytes=1000-"}) {
		t.Errorf("asked for %q", got)
	}
}

func TestResumesAnEarlierRun(t *testing.T) {
	skipWithoutLocks(t)
	ignoreRange := func(w http.ResponseWriter, _ *http.Request) { sendStart(w, len(weights)) }
	for name, c := range map[string]struct {
		left   string
		serve  http.HandlerFunc
		ranges []string
	}{
		"part":          {string(weights[:7]), serveWeights, []string{"bytes=7-"}},
		"whole":         {string(weights), serveWeights, nil},
		"damaged":       {"damaged", serveWeights, []string{"bytes=7-", ""}},
		"too long":      {string(weights) + "x", serveWeights, []string{""}},
		"range ignored": {string(weights[:7]), ignoreRange, []string{"bytes=7-"}},
	} {
		f := newFakeHub(t)
		f.on("/storage", c.serve)
		writeFile(t, f.cached("blobs/"+weightsETag+".incomplete"), c.left)
		wantFile(t, mustOpen(t, modelName), weightsFile, string(weights))
		if got := f.seen("/storage", "Range"); !slices.Equal(got, c.ranges) {
			t.Errorf("%s: asked for %q, want %q", name, got, c.ranges)
		}
	}
}

func TestBadDownloadsAreNotKept(t *testing.T) {
	for _, c := range []struct{ suffix, file, content, want string }{
		{"/storage", weightsFile, "x" + string(weights[1:]), "checksum"},
		{"/storage", weightsFile, string(weights) + "x", "longer than"},
		{"/small/config.json", "config.json", "jello\n", "checksum"},
	} {
		f := newFakeHub(t)
		f.on(c.suffix, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", configETag)
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(c.content))
		})
		wantError(t, pathError(t, mustOpen(t, modelName), c.file), c.want, nil)
		if blobs, _ := os.ReadDir(f.cached("blobs")); len(blobs) > 0 {
			t.Errorf("kept %v", blobs)
		}
	}
}

// sendAndHangUp answers as HTTP/1.0 does, where a body ends with its connection.
func sendAndHangUp(w http.ResponseWriter, body string) {
	connection, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer connection.Close()
	_, _ = io.WriteString(connection, "HTTP/1.0 200 OK\r\n\r\n"+body)
}

func TestACutShowsThoughHEADGivesNoSize(t *testing.T) {
	hangUp := func(w http.ResponseWriter, _ *http.Request) { sendAndHangUp(w, config[:2]) }
	twoBytesAtATime := func(w http.ResponseWriter, r *http.Request) {
		var first int
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &first)
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, first+1, len(config)))
		w.WriteHeader(http.StatusPartialContent)
		_, _ = io.WriteString(w, config[first:first+2])
	}
	cutThenShort := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "" {
			w.Header().Set("Content-Length", strconv.Itoa(len(config)))
		}
		_, _ = io.WriteString(w, config[:2])
	}
	for name, c := range map[string]struct {
		etag  string
		serve http.HandlerFunc
		want  string // the error, if any
	}{
		"no way to tell":  {"opaque", hangUp, "neither its size nor a checksum"},
		"checksum":        {configETag, hangUp, "checksum is not"},
		"short ranges":    {"opaque", twoBytesAtATime, ""},
		"cut, then short": {"opaque", cutThenShort, "broke off after 2 bytes"},
	} {
		for _, length := range [][]string{nil, {"0"}} {
			t.Run(name, func(t *testing.T) {
				f := newFakeHub(t)
				f.on("/file", func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodGet {
						c.serve(w, r)
						return
					}
					w.Header().Set("ETag", c.etag)
					w.Header()["Content-Length"] = length
				})
				model := mustOpen(t, modelName)
				if c.want == "" {
					wantFile(t, model, "file", config)
					return
				}
				wantError(t, pathError(t, model, "file"), c.want, nil)
				if isFile(f.cached("blobs/" + c.etag)) {
					t.Error("the cut download was kept")
				}
			})
		}
	}
}

func TestStallAndCancel(t *testing.T) {
	f := newFakeHub(t)
	f.on("/storage", func(w http.ResponseWriter, r *http.Request) {
		sendStart(w, 0)
		<-r.Context().Done()
	})
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.3")
	wantError(t, pathError(t, mustOpen(t, modelName), weightsFile), "stalled for 300ms", nil)

	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "600")
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(100*time.Millisecond, cancel)
	_, err := mustOpen(t, modelName).Path(ctx, weightsFile)
	wantError(t, err, "canceled", context.Canceled)
	_, err = Open(ctx, modelName, Options{})
	wantError(t, err, "canceled", context.Canceled)
}

func TestProgress(t *testing.T) {
	newFakeHub(t)
	var shown bytes.Buffer
	model, err := Open(t.Context(), modelName, Options{Progress: &shown})
	if err != nil {
		t.Fatal(err)
	}
	wantFile(t, model, "config.json", config)
	wantFile(t, model, weightsFile, string(weights))
	if got := shown.String(); !strings.Contains(got, weightsFile+" 100%") || strings.Contains(got, "config") || !strings.HasSuffix(got, "\n") {
		t.Errorf("showed %q", got)
	}
}

func TestProcessesShareOneDownload(t *testing.T) {
	skipWithoutLocks(t)
	if os.Getenv("TENON_HUB_CHILD") != "" {
		wantFile(t, mustOpen(t, modelName), weightsFile, string(weights))
		return
	}
	const processes = 3
	f := newFakeHub(t)
	f.on("/storage", func(w http.ResponseWriter, r *http.Request) {
		// Hold the download until every process has asked about the file.
		for deadline := time.Now().Add(30 * time.Second); len(f.seen(weightsFile, "")) <= processes && time.Now().Before(deadline); {
			time.Sleep(5 * time.Millisecond)
		}
		serveWeights(w, r)
	})
	t.Setenv("TENON_HUB_CHILD", "1")
	outputs := make(chan string)
	for range processes {
		go func() {
			output, _ := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$").CombinedOutput()
			outputs <- string(output)
		}()
	}
	for range processes {
		if output := <-outputs; !strings.HasPrefix(output, "PASS") {
			t.Error(output)
		}
	}
	if downloads := len(f.seen("/storage", "")); downloads != 1 {
		t.Errorf("%d downloads, want 1", downloads)
	}
}
