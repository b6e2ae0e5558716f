package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// CheckAddress refuses an address that other machines can reach, unless the options have an APIKey or are Public.
// [Handler.Serve] does so too; call this to find out before the models are loaded.
func (o Options) CheckAddress(address net.Addr) error {
	if o.localOnly() && address.Network() != "unix" && !isLoopback(address.String()) {
		return fmt.Errorf("%v: an address that is not loopback needs an API key", address)
	}
	return nil
}

func (o Options) localOnly() bool { return o.APIKey == "" && !o.Public }

func (o Options) checkGuards() error {
	if strings.ContainsFunc(o.APIKey, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("an API key must be one word of printable ASCII")
	}
	for _, host := range o.Hosts {
		if hostName(host) == "" || strings.ContainsAny(host, "/* ") {
			return fmt.Errorf("a host is a name such as models.example.org, not %q", host)
		}
	}
	for _, origin := range o.Origins {
		u, err := url.Parse(origin)
		if err != nil || u.Host == "" || !strings.EqualFold(origin, u.Scheme+"://"+u.Host) {
			return fmt.Errorf("an origin is a scheme and a host such as https://app.example.org, not %q", origin)
		}
	}
	return nil
}

// hostName takes the port, and the brackets of IPv6, off a host.
func hostName(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(hostName(host))
	return err == nil && address.IsLoopback() || hostName(host) == "localhost"
}

// checkSource keeps out other machines and web pages. A page can make a browser call loopback, which shows in the
// Origin, or point its own name at loopback, which shows in the Host.
func (o Options) checkSource(x *exchange) error {
	r := x.r
	_, overSocketFile := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	if o.localOnly() && !overSocketFile && !isLoopback(r.RemoteAddr) {
		return refuse(http.StatusForbidden, "address_not_allowed", "without an API key, only this machine is answered")
	}
	listed := slices.ContainsFunc(o.Hosts, func(host string) bool { return hostName(host) == hostName(r.Host) })
	if (o.localOnly() || len(o.Hosts) > 0) && !listed && !isLoopback(r.Host) {
		return refuse(http.StatusForbidden, "host_not_allowed", "the Host %.100q is not allowed", r.Host)
	}
	x.w.Header().Add("Vary", "Origin")
	origin := r.Header.Get("Origin")
	isOrigin := func(other string) bool { return strings.EqualFold(other, origin) }
	switch {
	case slices.ContainsFunc(o.Origins, isOrigin):
		x.w.Header().Set("Access-Control-Allow-Origin", origin)
	case origin != "" && !isOrigin("http://"+r.Host) && !isOrigin("https://"+r.Host):
		return refuse(http.StatusForbidden, "origin_not_allowed", "the Origin %.100q is not allowed", origin)
	}
	return nil
}

// allowPreflight answers a browser that asks for a page which checkSource has let in.
func allowPreflight(x *exchange) error {
	x.w.Header().Set("Access-Control-Allow-Methods", "GET, POST")
	x.w.Header().Set("Access-Control-Allow-Headers", "Authorization, *")
	return x.send(http.StatusNoContent, plainText, nil)
}

func (o Options) checkKey(x *exchange) error {
	if o.APIKey == "" {
		return nil
	}
	scheme, key, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	// Hashes are compared so that the time does not show the key's length either.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(key))), sha256.Sum256([]byte(o.APIKey))
	if subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer") {
		return nil
	}
	x.w.Header().Set("WWW-Authenticate", "Bearer")
	return refuse(http.StatusUnauthorized, "invalid_api_key", "send the server's API key as Authorization: Bearer KEY")
}
