package rig

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// An idle connection would outlive the process that it was for.
var probeClient = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Get fetches a page from one of a program's own HTTP ports.
func Get(addr netip.AddrPort, path string) (status int, body string, err error) {
	response, err := probeClient.Get("http://" + addr.String() + path)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

// Page is [Get] for a page that must come with status 200.
func Page(addr netip.AddrPort, path string) (string, error) {
	status, body, err := Get(addr, path)
	if err == nil && status != http.StatusOK {
		return "", fmt.Errorf("%s: %d %s", path, status, body)
	}
	return body, err
}

// Scrape returns the value of each series, named as /metrics prints it: with its labels in alphabetical order.
func (h *Headgate) Scrape() (map[string]float64, error) {
	page, err := Page(h.Metrics, "/metrics")
	if err != nil {
		return nil, err
	}
	series := map[string]float64{}
	for line := range strings.Lines(page) {
		if space := strings.LastIndexByte(line, ' '); line[0] != '#' && space > 0 {
			if series[line[:space]], err = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64); err != nil {
				return nil, err
			}
		}
	}
	return series, nil
}
