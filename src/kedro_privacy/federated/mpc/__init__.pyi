from .link import Link as Link
from .link import Transport as Transport
from .shares import beaver_product as beaver_product
from .team import Team as Team
from .team import secure_sum as secure_sum
