package hub

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// requestedWait returns how long a response asks its client to stay away, or 0.
func requestedWait(header http.Header) time.Duration {
	return max(retryAfter(header), quotaReset(header))
}

// retryAfter reads Retry-After, which holds seconds or a date (RFC 9110).
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	until, err := http.ParseTime(value)
	if err != nil {
		return parseSeconds(value)
	}
	// The server's own date is proof against a clock that is wrong.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}

var (
	quotaRemaining = regexp.MustCompile(`;\s*r\s*=\s*(\d+)`)
	quotaSeconds   = regexp.MustCompile(`;\s*t\s*=\s*(\d+)`)
	resetSeconds   = regexp.MustCompile(`\breset\s*=\s*(\d+)`)
)

// quotaReset reads the IETF's RateLimit, a list such as `"api";r=0;t=55` in which r requests
// remain for t seconds. Its earlier drafts, which proxies follow, say reset=55 or RateLimit-Reset.
func quotaReset(header http.Header) time.Duration {
	quotas := strings.Join(header.Values("RateLimit"), ",")
	wait := parseSeconds(cmp.Or(submatch(resetSeconds, quotas), header.Get("RateLimit-Reset")))
	for quota := range strings.SplitSeq(quotas, ",") {
		if submatch(quotaRemaining, quota) == "0" {
			wait = max(wait, parseSeconds(submatch(quotaSeconds, quota)))
		}
	}
	return wait
}

func submatch(pattern *regexp.Regexp, text string) string {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	return match[1]
}

// parseSeconds returns 0 for anything but a positive number.
func parseSeconds(text string) time.Duration {
	const longest = 1e9 // seconds, well within a Duration
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(seconds) || seconds < 0 {
		return 0
	}
	return time.Duration(min(seconds, longest) * float64(time.Second))
}
