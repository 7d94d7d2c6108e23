package identity

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	fetchTimeout = 10 * time.Second
	maxRedirects = 3
	// maxConnsPerHost keeps thousands of key sets on one host from opening a connection each.
	maxConnsPerHost = 32
	maxHeaderBytes  = 64 << 10
)

var (
	errBadURI    = errors.New("the URI of the keys is not valid")
	errRedirect  = errors.New("the issuer redirects to another host, to plain http, or too often")
	errTimeout   = fmt.Errorf("the issuer did not answer within %v", fetchTimeout)
	errUntrusted = errors.New("the issuer's TLS certificate is not trusted")
	errExchange  = errors.New("the issuer sent no valid HTTP response")
)

// keyClient returns a copy of client, or a default one, that keeps to the host that the operator has allowed.
func keyClient(client *http.Client) *http.Client {
	if client == nil {
		client = &http.Client{Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: fetchTimeout}, // or retries would reuse a dead connection
			TLSHandshakeTimeout:    fetchTimeout,
			IdleConnTimeout:        time.Minute,
			MaxConnsPerHost:        maxConnsPerHost,
			MaxResponseHeaderBytes: maxHeaderBytes,
		}}
	}
	confined := *client
	confined.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != "https" || !strings.EqualFold(next.URL.Host, via[0].URL.Host) || len(via) > maxRedirects {
			return errRedirect
		}
		return nil
	}
	return &confined
}

// fetchKeys returns at least one key, or an error that is fit to show in a policy's status.
func fetchKeys(ctx context.Context, client *http.Client, uri string) (keySet, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, uri, nil)
	if err != nil || request.URL.Host == "" || request.URL.Scheme != "https" && request.URL.Scheme != "http" {
		return nil, errBadURI
	}
	request.Header.Set("Accept", "application/jwk-set+json, application/json")
	request.Header.Set("User-Agent", "headgate")
	response, err := client.Do(request)
	if err != nil {
		return nil, presentable(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the issuer answered with status %d", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxJWKSBytes+1))
	if err != nil {
		return nil, presentable(err)
	}
	keys, _, err := parseKeys(body)
	return keys, err
}

// presentable keeps only the causes that it knows, because net/http's errors quote URLs and pieces of the response.
// It leaves out what changes with each try, such as a local port, so that a lasting failure does not rewrite a status.
func presentable(err error) error {
	if errors.Is(err, errRedirect) {
		return errRedirect
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errTimeout
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errUntrusted
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot resolve %s", lookup.Name)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("cannot reach the issuer: %w", network.Err)
	}
	return errExchange
}

// redacted returns the URI without its credentials and query.
func redacted(uri string) string {
	u, err := url.Parse(uri)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
