package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// settings is what the environment asks for.
type settings struct {
	cacheDir        string
	endpoint        *url.URL
	token           string
	offline         bool
	noSymlinks      bool
	noProgress      bool
	metadataTimeout time.Duration
	stallTimeout    time.Duration
}

func readSettings() (settings, error) {
	s := settings{
		offline:         isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
		noSymlinks:      isTrue(os.Getenv("HF_HUB_DISABLE_SYMLINKS")),
		noProgress:      isTrue(os.Getenv("HF_HUB_DISABLE_PROGRESS_BARS")),
		metadataTimeout: envTimeout("HF_HUB_ETAG_TIMEOUT"),
		stallTimeout:    envTimeout("HF_HUB_DOWNLOAD_TIMEOUT"),
	}
	// Python uses ~/.cache on every system, so os.UserCacheDir would be wrong.
	userHome, _ := os.UserHomeDir()
	userCache := cmp.Or(envPath("XDG_CACHE_HOME"), under(userHome, ".cache"))
	home := cmp.Or(envPath("HF_HOME"), under(userCache, "huggingface"))
	cacheDir := cmp.Or(envPath("HF_HUB_CACHE"), envPath("HUGGINGFACE_HUB_CACHE"), under(home, "hub"))
	if cacheDir == "" {
		return s, errors.New("no home folder for the cache: set HF_HOME")
	}
	var err error
	s.cacheDir, err = filepath.Abs(cacheDir)
	if err != nil {
		return s, err
	}
	s.endpoint, err = url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"))
	if err != nil || s.endpoint.Host == "" || s.endpoint.Scheme != "https" && s.endpoint.Scheme != "http" {
		return s, errors.New("HF_ENDPOINT is not an http or https URL")
	}
	if !isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		s.token, err = readToken(home)
		if err != nil {
			return s, err
		}
	}
	if strings.ContainsFunc(s.token, unicode.IsControl) {
		return s, errors.New("the access token holds a control character: check HF_TOKEN and the token file")
	}
	return s, nil
}

// readToken treats an unreadable file as no token, which public models do not need.
func readToken(home string) (string, error) {
	token := strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN")))
	if token != "" {
		return token, nil
	}
	text, err := textfile.ReadText(cmp.Or(envPath("HF_TOKEN_PATH"), under(home, "token")))
	if _, unreadable := errors.AsType[*fs.PathError](err); err != nil && !unreadable {
		return "", fmt.Errorf("the access token: %w", err)
	}
	words := strings.Fields(text)
	if len(words) == 0 {
		return "", nil
	}
	return words[0], nil
}

// under joins dir and name, or returns "" if dir is unknown.
func under(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

// envPath expands a leading ~ and any variables that are set, as Python does.
func envPath(variable string) string {
	path := os.Getenv(variable)
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		if home, err := os.UserHomeDir(); err == nil {
			path = home + rest
		}
	}
	return os.Expand(path, func(name string) string { return cmp.Or(os.Getenv(name), "$"+name) })
}

func envTimeout(variable string) time.Duration {
	return cmp.Or(parseSeconds(os.Getenv(variable)), 10*time.Second)
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}
