/* The annotations by which Kubernetes' autoscalers are told what to leave alone. */
#ifndef CL_MODEL_AUTOSCALERS_H
#define CL_MODEL_AUTOSCALERS_H

#define CL_SAFE_TO_EVICT "cluster-autoscaler.kubernetes.io/safe-to-evict"
#define CL_SCALE_DOWN_DISABLED "cluster-autoscaler.kubernetes.io/scale-down-disabled"
#define CL_DO_NOT_DISRUPT "karpenter.sh/do-not-disrupt"

#endif
