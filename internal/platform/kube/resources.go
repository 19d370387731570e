package kube

import (
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// The resources that every management cluster serves.
var (
	Configs      = bootstrapv1.GroupVersion.WithResource("kubeadmconfigs")
	Clusters     = clusterv1.GroupVersion.WithResource("clusters")
	Machines     = clusterv1.GroupVersion.WithResource("machines")
	MachinePools = clusterv1.GroupVersion.WithResource("machinepools")
	Secrets      = corev1.SchemeGroupVersion.WithResource("secrets")
	CRDs         = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	ConfigMaps   = corev1.SchemeGroupVersion.WithResource("configmaps")
)
