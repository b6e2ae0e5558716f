package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestServe(t *testing.T) {
	keyFile := filepath.Join(t.TempDir(), "key.txt")
	must(0, os.WriteFile(keyFile, []byte("\ufeffsecret\r\n"), 0o600)) // as Notepad saves it
	t.Setenv(keyVariable, "outranked")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	printed, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer stdout.Close()
		args := []string{"serve", tinyModel, "--listen", "127.0.0.1:0", "--api-key-file", keyFile}
		status <- run(ctx, args, nil, stdout, t.Output())
	}()
	address := strings.TrimSpace(must(bufio.NewReader(printed).ReadString('\n')))
	texts, vectors := reference()
	body := string(must(json.Marshal(map[string]string{"model": tinyModel, "input": texts[0]})))
	for _, c := range []struct {
		host, key string
		want      int
	}{{"localhost", "secret", 200}, {"localhost", "outranked", 401}, {"rebound.example", "secret", 403}} {
		request := must(http.NewRequestWithContext(ctx, http.MethodPost, address+"/v1/embeddings", strings.NewReader(body)))
		request.Host = c.host
		request.Header.Set("Authorization", "Bearer "+c.key)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		var got struct {
			Data []struct{ Embedding []float32 }
		}
		if err := json.NewDecoder(response.Body).Decode(&got); err != nil {
			t.Fatal(err)
		}
		if response.StatusCode != c.want || c.want == 200 && !near(got.Data[0].Embedding, vectors[0]) {
			t.Errorf("%+v: got %d and %v", c, response.StatusCode, got)
		}
	}
	stop()
	if got := <-status; got != 0 {
		t.Errorf("stopping gave the status %d", got)
	}
}

func TestServeRefusesBeforeItLoads(t *testing.T) {
	t.Setenv(keyVariable, "")
	for line, want := range map[string]string{
		"":                                         "needs a MODEL",
		"./absent --listen 8080":                   "HOST:PORT",
		"./absent --listen :0":                     "needs an API key",
		"./absent --listen 0.0.0.0:0":              "needs an API key",
		"./absent --api-key-file " + os.DevNull:    "has no API key",
		"./absent --api-key-file a --no-api-key":   "no-api-key",
		"./absent --timeout -1s":                   "negative",
		"./absent --allow-origin app.example":      "an origin is",
		"./absent --listen 0.0.0.0:0 --no-api-key": "./absent",
	} {
		if status, _, stderr := execute(t, "", strings.Fields("serve "+line)...); status == 0 || !strings.Contains(stderr, want) {
			t.Errorf("%s: got status %d and %q, want %s", line, status, stderr, want)
		}
	}
}
