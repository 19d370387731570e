package events

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
)

// Rendered tells a writer what to change. Exactly one of Config, Owner and ReleaseLock is set.
type Rendered struct {
	Reconcile  Reconcile `json:"pass"`
	RenderedAt time.Time `json:"renderedAt"`

	Config      *WritePlan         `json:"config,omitempty"`
	Owner       *OwnerPlan         `json:"owner,omitempty"`
	ReleaseLock *snapshot.InitLock `json:"releaseLock,omitempty"`
}

// WritePlan lists the writes for one config. The writer applies those that are set in field order, and stops at the first
// that fails.
type WritePlan struct {
	Action decision.Action `json:"action"`
	// Config and Secret are the versions that the plan was decided on. They
	// are the preconditions of its writes.
	Config     snapshot.Version    `json:"config"`
	Secret     snapshot.Version    `json:"secret,omitzero"`
	Kubeconfig snapshot.Kubeconfig `json:"kubeconfig,omitzero"`
	// SecretController is replaced, unless it is the config.
	SecretController types.UID `json:"secretController,omitempty"`
	// RequiresLiveRead has the writer check those versions, live, before it creates anything.
	RequiresLiveRead bool `json:"doubted,omitempty"`
	// TokenMargin is how long before its expiry a token is treated as expired.
	TokenMargin time.Duration `json:"tokenMargin,omitempty"`

	Init *InitClaim `json:"init,omitempty"`
	// ExtendPreviousToken is a token that no Secret names any more, to be extended if it still exists.
	ExtendPreviousToken *record.Token `json:"prolong,omitempty"`
	// NewToken is the value of the record's token, if that is to be created.
	NewToken     string        `json:"newToken,omitempty"`
	RenewToken   *TokenRenewal `json:"keepToken,omitempty"`
	DeleteTokens []string      `json:"deleteTokens,omitempty"`
	// RemoveToken is the token of a single node whose owner is deleted.
	RemoveToken *RemoveToken `json:"removeToken,omitempty"`

	// Record goes on the data Secret, together with Data if that is set.
	Record *record.Record     `json:"record,omitempty"`
	Data   []byte             `json:"data,omitempty"`
	Format bootstrapv1.Format `json:"format,omitempty"`

	// Status is nil where the config is not to be written to.
	Status *StatusPlan `json:"status,omitempty"`

	// Retry is the reconcile's result if the plan only reports a failure whose end no change to the config's inputs will
	// signal.
	Retry Result `json:"retry,omitempty"`

	// Fallback keeps a pool's published token valid where this plan does not.
	Fallback *Fallback `json:"fallback,omitempty"`
}

// Fallback is the renewal of a pool's published token, and when to apply it.
type Fallback struct {
	Record     record.Record `json:"record"`
	RenewToken TokenRenewal  `json:"keepToken"`
	// IfTokenMissing applies it instead of the main plan, which would publish that token again.
	IfTokenMissing bool `json:"ifTokenMissing,omitempty"`
	// IfNotWritten applies it after a main plan that did not write the data Secret.
	IfNotWritten bool `json:"ifNotWritten,omitempty"`
}

// GetFallbackPlan returns the Fallback as a plan with the same preconditions, which writes no status.
func (p *WritePlan) GetFallbackPlan() *WritePlan {
	return &WritePlan{
		Action: decision.ExtendToken, Config: p.Config, Secret: p.Secret, SecretController: p.SecretController,
		Kubeconfig: p.Kubeconfig, TokenMargin: p.TokenMargin, Record: &p.Fallback.Record, RenewToken: &p.Fallback.RenewToken,
	}
}

// RemoveToken deletes a token, unless its owner has been created again.
type RemoveToken struct {
	ID string `json:"id"`
	// Machine is empty for an owner of another kind, which the writer may not be allowed to read.
	Machine string `json:"machine,omitempty"`
}

// InitClaim asks for the cluster's init lock.
type InitClaim struct {
	Machine    string    `json:"machine"`
	MachineUID types.UID `json:"machineUID"`
	ClusterUID types.UID `json:"clusterUID"`
	// GenerateFor is set to have the missing certificates generated for this spec.
	GenerateFor *snapshot.Spec `json:"generateFor,omitempty"`
}

// TokenRenewal extends the record's token.
type TokenRenewal struct {
	Until time.Time `json:"until"`
	// Pool is false for a single node, whose expired token is not recreated
	// if a Node has its ProviderID.
	Pool       bool   `json:"pool,omitempty"`
	ProviderID string `json:"providerID,omitempty"`
	// MayBeUsers is true for an adopted token that the user may have supplied.
	// If it is missing, bootstream must not recreate it.
	MayBeUsers bool `json:"mayBeUsers,omitempty"`
	// WorkloadRestored is true if another token has shown that the workload cluster was restored.
	WorkloadRestored bool `json:"workloadRestored,omitempty"`
}

// StatusPlan holds a config's status before the reconcile, and the report to apply to it.
type StatusPlan struct {
	Current    bootstrapv1.KubeadmConfigStatus `json:"current,omitzero"`
	Generation int64                           `json:"generation"`
	Report     conditions.Report               `json:"report"`
	// OnFailureOnly is set if success triggers another reconcile, which writes the status.
	OnFailureOnly bool `json:"onFailureOnly,omitempty"`
}

// OwnerPlan tells an owner, and so its infrastructure provider, about its data Secret.
type OwnerPlan struct {
	State snapshot.OwnerData `json:"state"`
	// Revision is the pool's data-revision for the Secret's data.
	Revision string `json:"revision"`
	// ContractViolation says how a user-supplied Secret breaks the contract, if it does.
	ContractViolation string `json:"breach,omitempty"`
}

// WritesNothing reports whether a writer would find nothing to do.
func (p *WritePlan) WritesNothing() bool {
	if p.Init != nil || p.ExtendPreviousToken != nil || p.Record != nil || p.Fallback != nil && p.Fallback.IfNotWritten || p.RemoveToken != nil {
		return false
	}
	return p.Status == nil || p.Status.Report.IsShownBy(&p.Status.Current, p.Status.Generation)
}

// GetData returns the data Secret as the plan found it.
func (p *OwnerPlan) GetData() DataRevision {
	return DataRevision{Secret: p.State.Secret.Version, Content: p.State.Content}
}

// WritesNothing reports whether a writer would find nothing to do.
func (p *OwnerPlan) WritesNothing() bool {
	return p.ContractViolation == "" && p.State.BuildAnnotations(p.Revision) == p.State.CurrentAnnotations
}
