package policy

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/identity"
)

// jwtAuthnNamespace is where Envoy's jwt_authn filter puts the payloads that it has verified.
const jwtAuthnNamespace = "envoy.filters.http.jwt_authn"

// issuer is a policy's `jwt`.
type issuer struct {
	identity.Config
	byEnvoy  bool
	verifier *identity.Verifier // set when the policy is first put in force, unless byEnvoy
}

// caller is what a request's token says, under one issuer.
type caller struct {
	issuer *issuer
	known  bool // the rest has been worked out
	claims *identity.Claims
	// unclear says that there were several tokens, or that one could not be checked.
	unclear bool
}

func (c *compiler) jwt(at *field.Path, spec *v1alpha1.JWT) *issuer {
	if c.hasJWT = spec != nil; !c.hasJWT {
		return nil
	}
	if spec.Issuer == "" {
		c.add(field.Required(at.Child("issuer"), `the value of a token's "iss"`))
	}
	c.short(at.Child("issuer"), spec.Issuer, v1alpha1.MaxURILength)
	c.fits(at.Child("audiences"), len(spec.Audiences), v1alpha1.MaxAudiences)
	c.exactlyOne(at, choice{"jwksURI", spec.JWKSURI != ""}, choice{"jwks", spec.JWKS != ""}, choice{"verifiedByEnvoy", spec.VerifiedByEnvoy})
	if spec.JWKSURI != "" {
		c.jwksURI(at.Child("jwksURI"), spec.JWKSURI)
	}
	if spec.JWKS != "" && c.short(at.Child("jwks"), spec.JWKS, v1alpha1.MaxJWKSLength) {
		if err := identity.CheckJWKS(spec.JWKS); err != nil {
			c.invalid(at.Child("jwks"), field.OmitValueType{}, "%v", err) // it may hold a private key
		}
	}
	return &issuer{
		Config:  identity.Config{Issuer: spec.Issuer, Audiences: spec.Audiences, JWKSURI: spec.JWKSURI, JWKS: spec.JWKS},
		byEnvoy: spec.VerifiedByEnvoy,
	}
}

func (c *compiler) jwksURI(at *field.Path, text string) {
	uri, err := url.Parse(text)
	switch {
	case !c.short(at, text, v1alpha1.MaxURILength):
	case err != nil || uri.Scheme != "https" && uri.Scheme != "http" || uri.Hostname() == "" || uri.User != nil:
		c.invalid(at, field.OmitValueType{}, "must be a URL such as https://id.example/keys, without a user or password")
	case !c.scope.InCluster:
	// Whoever may write a policy must not be able to make the server call whatever it can reach.
	case uri.Scheme != "https":
		c.forbid(at, "in a cluster it must be https")
	case !slices.ContainsFunc(c.scope.JWKSHosts, func(host string) bool { return strings.EqualFold(host, strings.TrimSuffix(uri.Host, ":443")) }):
		c.forbid(at, "the host %q is not among the server's --jwks-hosts, which the chart sets from jwksHosts", uri.Host)
	}
}

func (c *compiler) needJWT(at *field.Path) {
	if !c.hasJWT {
		c.forbid(at, "claims must be verified, so this needs spec.jwt")
	}
}

func (c *compiler) claimKey(at *field.Path, name string) key {
	c.needJWT(at)
	return key{identity: "jwtClaim:" + name, read: func(c *Check, _ *Counts) (string, bool) {
		caller := c.findCaller()
		value, ok := only(caller.claims.Values(name))
		return value, ok && !caller.unclear
	}}
}

func (c *compiler) claims(at *field.Path, spec map[string][]string, p purpose) (clauses []clause) {
	c.needJWT(at)
	for _, name := range c.items(at, slices.Sorted(maps.Keys(spec))) {
		values := setOf(at.Key(name), c.items(at.Key(name), spec[name]), func(_ *field.Path, value string) string { return value })
		wanted := listing{facet{byClaim, name}, values}
		hasOne := wanted.condition()
		clauses = append(clauses, clause{func(c *Check) bool {
			if c.findCaller().unclear {
				return p == forLimit
			}
			return hasOne(c)
		}, wanted})
	}
	return clauses
}

// believe says whose tokens count from now on. A token is checked once for a run of policies that believe the same.
func (c *Check) believe(issuer *issuer) {
	if last := c.caller.issuer; issuer != nil && (last == nil || !last.sameAs(issuer)) {
		c.caller = caller{issuer: issuer}
	}
}

func (i *issuer) sameAs(other *issuer) bool {
	return i.verifier == other.verifier && i.Issuer == other.Issuer && slices.Equal(i.Audiences, other.Audiences)
}

func (c *Check) findCaller() *caller {
	found := &c.caller
	if found.known {
		return found
	}
	c.spend(tokenSteps)
	if found.known = true; found.issuer.byEnvoy {
		metadata, err := c.decodedMetadata()
		payloads, _ := metadata[jwtAuthnNamespace].(map[string]any)
		found.claims, found.unclear = identity.FromEnvoy(found.issuer.Config, payloads), err != nil
		return found
	}
	// The result is kept for limits that pay from the other account, so it is read even if this one is spent.
	c.spendOnHeader(c.Headers, "authorization")
	credentials, single := only(c.headerValues("authorization", nil))
	if found.unclear = !single; single {
		// A backend may forgive a tab or padding, so neither may hide a token from its limit.
		if space := strings.IndexAny(credentials, " \t"); space > 0 && strings.EqualFold(credentials[:space], "Bearer") {
			token := strings.TrimRight(strings.TrimSpace(credentials[space:]), "=")
			found.claims, found.unclear = found.issuer.verifier.Check(token, c.findClient().ip)
		}
	}
	return found
}

// KeysErr returns why the keys of the policy's issuer cannot be refreshed, if they cannot.
func (p *Policy) KeysErr() error {
	if p.issuer == nil || p.issuer.verifier == nil {
		return nil
	}
	return p.issuer.verifier.Err()
}

// useIssuers gives each policy its verifier, and stops the fetching of keys that none needs.
func (e *Engine) useIssuers(policies []*Policy) {
	if e.options.Identities == nil {
		return
	}
	var issuers []*issuer
	var configs []identity.Config
	for _, p := range policies {
		if p.issuer != nil && !p.issuer.byEnvoy {
			issuers, configs = append(issuers, p.issuer), append(configs, p.issuer.Config)
		}
	}
	for i, verifier := range e.options.Identities.Use(configs) {
		if issuers[i].verifier == nil { // otherwise it is the same one, and requests are reading it
			issuers[i].verifier = verifier
		}
	}
}
