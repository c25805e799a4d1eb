from .guarantee import Guarantee as Guarantee
from .ledger import PrivacyLedger as PrivacyLedger
from .perturber import LDPPerturber as LDPPerturber
from .sampler import LDPSampler as LDPSampler
